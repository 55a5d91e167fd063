package stream

// This file is the loop's side of a Remote: it moves what other goroutines have written to the stream.

func (r *Remote) runOp() {
	r.mu.Lock()
	r.posts--
	var op remoteOp // stays empty if the stream has taken it early
	if r.ops.Len() > 0 {
		op = r.ops.Pop()
		r.transfer(op)
	}
	r.mu.Unlock()
	if op.do != nil {
		r.inDo = true
		defer func() { r.inDo = false }()
		r.s.callOutsideStep(op.do)
	} else if op.bytes > 0 || op.last {
		r.s.remoteWritesArrived()
	}
}

// transfer moves the bytes of op to where they belong. Call remoteWritesArrived afterwards, without the lock.
func (r *Remote) transfer(op remoteOp) {
	s, footprint := r.s, r.inFlight.Footprint()
	switch {
	case op.reply != nil && s.holdsOutput():
		r.inFlight.MoveTo(&op.reply.body, op.bytes)
		op.reply.finished, op.reply.err = op.last, op.err
		s.ext.deferred.recount(op.reply)
		s.repliesQueued(op.bytes)
	case op.bytes > 0:
		r.inFlight.MoveTo(s.sink(), op.bytes)
		s.onBuffered()
	}
	r.inFlightChanged(footprint)
	s.storeBacklog()
}

// transferWrites transfers the writes that no function precedes.
func (r *Remote) transferWrites() {
	for r.ops.Len() > 0 && r.ops.Front().do == nil {
		r.transfer(r.ops.Pop())
	}
}

// remoteWritesArrived follows up on bytes that were transferred.
func (s *Stream) remoteWritesArrived() {
	s.advanceReplies()
	s.chargeMemory()
	s.publishBacklog()
	s.schedule()
}

// catchUp takes in what the loop itself has written to the remote, so that its next write to
// the stream follows that. Inside a function from Do those bytes may lie behind others that have to
// wait for the function.
func (r *Remote) catchUp() {
	if r.loopWrote.Load() && !r.inDo {
		r.s.takeRemoteWrites()
	}
}

// takeRemoteWrites takes in the writes that are on their way, up to the first function.
func (s *Stream) takeRemoteWrites() {
	r := s.remote()
	if r == nil {
		return
	}
	r.mu.Lock()
	r.loopWrote.Store(false)
	waiting := r.ops.Len()
	r.transferWrites()
	took := r.ops.Len() < waiting
	r.mu.Unlock()
	if took {
		s.remoteWritesArrived()
	}
}

// sealRemote refuses further writes from other goroutines, and takes in those that were accepted.
// Bytes behind a function that has yet to run are unsent: what it writes would be missing before them.
// Those of a reply have their own place.
func (s *Stream) sealRemote(repliesToo bool) {
	r := s.remote()
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refuse(s.closedError(), repliesToo)
	r.transferWrites()
	if r.inFlight.Len() == 0 && !repliesToo {
		return
	}
	for range r.ops.Len() {
		op := r.ops.Pop()
		switch {
		case op.do != nil:
			r.ops.Push(op)
		case op.reply != nil:
			r.transfer(op)
		default:
			footprint := r.inFlight.Footprint()
			s.ext.unsent += r.inFlight.Discard(op.bytes)
			r.inFlightChanged(footprint)
		}
	}
}

func (s *Stream) remote() *Remote { return s.extension().remote }

// copied follows a ReadFrom, for which the default close may be waiting.
func (r *Remote) copied(srcErr error) {
	r.copying.Add(-1)
	if s := r.s; srcErr != nil && s.input == eofSeen && s.output == outputOpen && s.handler.EOF == nil {
		s.closeAndReset(srcErr)
	}
	r.s.schedule()
}

// isCopying reports whether a goroutine is in ReadFrom, or waits in WriteContext.
func (s *Stream) isCopying() bool { return s.remote() != nil && s.remote().copying.Load() > 0 }

// publishBacklog tells other goroutines how much output waits, and wakes those that wait for room.
func (s *Stream) publishBacklog() {
	r := s.remote()
	if r == nil {
		return
	}
	s.storeBacklog()
	if s.isCopying() && r.queued.Load() <= r.high.Load() {
		r.wakeWriters()
	}
}

func (s *Stream) storeBacklog() {
	r, n := s.ext.remote, s.queued()
	if s.buffers != nil {
		n -= s.buffers.out.FileLen()
	}
	r.queued.Store(int64(n))
	r.buffered.Store(int64(s.sendable() + s.heldSizes().length))
	if high := int64(min(s.settings.WriteHigh, s.settings.MaxOutput/2)); high != r.high.Load() {
		r.high.Store(high)
	}
	if s.holdsOutput() {
		r.firstReply.Store(s.ext.deferred.replies.Front())
		r.behind.Store(int64(s.heldSizes().inMemory))
	} else if r.firstReply.Load() != nil {
		r.firstReply.Store(nil)
		r.behind.Store(0)
	}
}
