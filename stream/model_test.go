package stream_test

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// A monkey uses a stream at random, from outside and from its callbacks. Whatever it does, the
// bytes that it writes are a prefix of the noise.
type monkey struct {
	*streamtest.End
	*rand.Rand
	written int
	replies bool // two that both answer at length can hold each other up
}

func (m *monkey) size() int { return m.IntN(1 << m.IntN(17)) }

func (m *monkey) act(mayWrite bool) {
	direction := stream.Direction(1 + m.IntN(3))
	switch m.IntN(12) {
	case 0:
		m.Pause(direction)
	case 1, 2:
		m.Resume(direction)
	case 3:
		m.SetReadMarks(m.size()/8, m.size())
	case 4:
		m.SetWriteMarks(m.size()/8, m.size())
	case 5:
		m.Flush()
	case 6:
		m.SetPriority(eddy.Priority(m.IntN(3) - 1))
	case 7, 8:
		m.Take(m.size())
	default:
		if mayWrite && m.written < 1<<20 {
			n, _ := m.Write(streamtest.Noise(m.written + m.size())[m.written:])
			m.written += n
		}
	}
}

func (m *monkey) wake() {
	m.OnData = func(stream.Input) {
		m.Take(m.size())
		m.act(m.replies)
	}
	m.OnDrained = func() { m.act(true) }
	m.OnEOF = m.OnDrained
}

// behave undoes the mischief.
func (m *monkey) behave() {
	m.OnData, m.OnDrained, m.OnEOF = nil, nil, nil
	m.SetReadMarks(0, 0)
	m.Resume(stream.Reading | stream.Writing)
	m.Take(streamtest.Flood)
}

// bridge forwards what from receives in random pieces.
func bridge(from, to *streamtest.End, random *rand.Rand) {
	from.OnData = func(in stream.Input) {
		in.Forward(to.Stream, random.IntN(2*in.Len()))
		if in.Forward(to.Stream, in.Len()) != nil {
			in.Discard(in.Len())
		}
	}
	from.OnEOF = to.CloseWrite
	from.OnClosed = func() {
		if from.Err != nil {
			to.Abort(nil)
		}
	}
}

func TestRandomUseLosesNothingAndAlwaysEnds(t *testing.T) {
	seeds := uint64(30)
	if testing.Short() {
		seeds = 6
	}
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		r := newFastRig(t, eddy.Config{})
		var seed uint64
		defer func() { t.Log("the last seed was", seed) }()
		for seed = range seeds {
			monkeyAround(r, kind, seed)
		}
	})
}

func monkeyAround(r *streamtest.Rig, kind streamtest.Kind, seed uint64) {
	t, random := r.T, rand.New(rand.NewPCG(seed, 0))
	config := stream.Config{MaxRead: 512 << random.IntN(9), MaxWrite: 512 << random.IntN(12), Linger: time.Hour}
	connect := func() (*streamtest.End, *streamtest.End) {
		near, far := kind.Connect(t, r.Loop, config)
		return r.Watch(near), r.Watch(far)
	}
	near, far := connect()
	if seed%2 == 1 {
		left := far
		var right *streamtest.End
		right, far = connect()
		bridge(left, right, random)
		bridge(right, left, random)
	}
	a, b := &monkey{End: near, Rand: random, replies: true}, &monkey{End: far, Rand: random}
	a.wake()
	b.wake()
	ending := seed / 2 % 3
	end, when := []func(){a.CloseWrite, a.Close, func() { a.Abort(nil) }}[ending], random.IntN(300)
	for i := range 300 {
		if a.act(true); i == when {
			end()
		}
		if b.act(true); random.IntN(2) == 0 {
			assert.OK(t, r.RunNoWait())
		}
	}
	a.behave()
	b.behave()
	b.CloseWrite()
	a.Await("closed")
	b.Await("closed")
	assert.OK(t, r.Run(t.Context()))

	for _, m := range []*monkey{a, b} {
		if !bytes.Equal(m.Got, streamtest.Noise(len(m.Got))) {
			t.Fatal("the bytes were changed")
		}
	}
	if ending < 2 {
		assert.OK(t, a.Err)
		assert.OK(t, b.Err)
		b.AwaitBytes(streamtest.Noise(a.written))
	}
	if ending == 0 {
		a.AwaitBytes(streamtest.Noise(b.written))
	}
	if holders, memory := stream.BufferUse(r.Loop); holders != 0 || memory != 0 {
		t.Fatalf("%d closed streams still hold %d bytes", holders, memory)
	}
}
