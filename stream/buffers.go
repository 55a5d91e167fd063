package stream

import (
	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/queue"
)

const maxSpareBuffers = 1024

// buffers are what a stream needs only while bytes wait, or while it closes. The program never sees
// them, so they pass from one stream to the next.
type buffers struct {
	s        *Stream
	in, out  buffer.Buffer
	ahead    buffer.Buffer // read ahead, and not yet input
	searched failedSearch

	reserved   reservation
	reservedIn buffer.Buffer // which is otherwise empty

	stall      stallTimer
	retryWrite eddy.Timer // see waitKernel

	queue.Position          // in its ranking
	ranking        *ranking // of the stream's MaxLoopMemory
	bufferUse
}

// bufferUse is the part of buffers that starts from zero for each stream.
type bufferUse struct {
	charged int // the memory by which they are ranked

	// replies is how far the stream's own Data callbacks are ahead of the transport. Any byte sent
	// counts against it, which bounds the output without tracking whose bytes those were.
	replies int

	lastWriter uint64 // the number of the last callback that wrote
	leftOver   int    // the output that was waiting when it began

	stalled        bool // the output has stood still for long enough to read ahead
	hasStalled     bool
	readsAhead     bool
	producerFailed bool // Drained has found the stream failed, and may never resume its reading
}

// needBuffers returns the stream's buffers, which stay its own at least until its next step ends.
func (s *Stream) needBuffers() *buffers {
	if s.buffers != nil {
		return s.buffers
	}
	m := &s.loopState().memory
	if last := len(m.spare) - 1; last >= 0 {
		s.buffers, m.spare = m.spare[last], m.spare[:last]
	} else {
		b := new(buffers)
		b.in.SetAccount(&m.buffers)
		b.out.SetAccount(&m.buffers)
		b.ahead.SetAccount(&m.readAhead)
		initTimer(&b.stall.timer, s.Loop(), func() { b.s.stallTimerFired() })
		initTimer(&b.retryWrite, s.Loop(), func() { b.s.wake(eddy.Write) })
		s.buffers = b
	}
	s.buffers.s, s.buffers.lastWriter = s, s.Loop().Callbacks()
	s.buffers.ranking = m.rankingFor(s.settings.MaxLoopMemory)
	s.buffers.ranking.Fix(s.buffers)
	return s.buffers
}

func (s *Stream) dropInput() {
	s.clearDue(dueData)
	if arena := &s.loopState().input; arena.owner == s {
		arena.lent = nil
	}
	if b := s.buffers; b != nil {
		b.searched.shift(b.in.Len())
		b.in.Reset()
		b.ahead.Reset()
	}
}

// dropOutput counts the output as unsent.
func (s *Stream) dropOutput() {
	s.onOutputCut()
	if n := s.queued(); n > 0 {
		s.needExtension().unsent += n
	}
	s.takeStaged()
	if b := s.buffers; b != nil {
		b.out.Reset()
		s.repliesSent(b.replies)
	}
}

// trimBuffers ends each step. It gives the buffers up if the stream has no more use for them.
func (s *Stream) trimBuffers() {
	b := s.buffers
	b.endReservation()
	if !s.isEnded() && (b.in.Len()+b.out.Len()+b.ahead.Len() > 0 || s.isClosing() || s.owesOutput()) {
		b.in.Compact()
		b.out.Compact()
		b.ahead.Compact()
		s.chargeMemory()
		return
	}
	b.in.Reset()
	b.out.Reset()
	b.stall.stop()
	b.retryWrite.Stop()
	b.ranking.Remove(b)
	s.clearDue(dueStallCheck)
	s.removeWait(Writing, waitKernel)
	s.buffers, b.s, b.bufferUse, b.searched.from, b.searched.to = nil, nil, bufferUse{}, 0, 0
	if m := &s.loopState().memory; len(m.spare) < maxSpareBuffers {
		m.spare = append(m.spare, b)
	}
}

// A memoryAccount knows how much buffer memory a loop's streams hold, and which of them holds most.
// The buffers keep the totals up to date as they change.
type memoryAccount struct {
	buffers     buffer.Account
	readAhead   buffer.Account           // apart, so that it never ends a stream
	rankings    queue.Map[int, *ranking] // by MaxLoopMemory
	spare       []*buffers
	comparisons int // so far; tests count them
}

// A ranking has the largest buffers first.
type ranking = queue.Heap[*buffers]

func (m *memoryAccount) isLarger(a, b *buffers) bool {
	m.comparisons++
	return a.charged > b.charged
}

func (m *memoryAccount) rankingFor(limit int) *ranking {
	r, ok := m.rankings.Get(limit)
	if !ok {
		r = &ranking{Less: m.isLarger}
		m.rankings.Put(limit, r)
	}
	return r
}

// rank moves b to the place for its size, and returns by how much that has changed.
func (b *buffers) rank() (growth int) {
	growth = b.in.Retained() + b.out.Retained() + b.s.heldSizes().retained - b.charged
	if growth != 0 {
		b.charged += growth
		b.ranking.Fix(b)
	}
	return growth
}

// chargeMemory enforces the loop's limit if the stream's buffers have grown, which may end s. It follows
// what adds to the input or the output, and each step.
func (s *Stream) chargeMemory() {
	if s.buffers == nil {
		return
	}
	m, growth := &s.loopState().memory, s.buffers.rank()
	for growth > 0 && !s.isEnded() && m.buffers.Total() > s.settings.MaxLoopMemory {
		victim := m.largestOverLimit()
		victim.abort(ErrMemoryLimit)
		victim.dropOutput()
		victim.dropInput()
	}
}

// largestOverLimit returns the largest holder among the streams whose own limit the loop has passed.
func (m *memoryAccount) largestOverLimit() *Stream {
	var largest *buffers
	for limit, r := range m.rankings.All() {
		if len(r.Items) == 0 {
			m.rankings.Delete(limit)
		} else if limit < m.buffers.Total() {
			if b := largestIn(r); largest == nil || b.charged > largest.charged {
				largest = b
			}
		}
	}
	return largest.s
}

// largestIn allows for buffers that have shrunk since they were last ranked.
func largestIn(r *ranking) *buffers {
	for {
		b := r.Items[0]
		growth := b.rank()
		if growth == 0 {
			return b
		}
	}
}
