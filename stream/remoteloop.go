package stream

// This file is the loop's side of a Remote: it moves what other goroutines have written to the stream.

func (r *Remote) runErrand() {
	r.mu.Lock()
	r.posts--
	var e errand // stays empty if the stream has taken it early
	if r.errands.Len() > 0 {
		e = r.errands.Pop()
		r.land(e)
	}
	r.mu.Unlock()
	if e.do != nil {
		r.inDo = true
		defer func() { r.inDo = false }()
		r.s.handOver(e.do)
	} else if e.bytes > 0 || e.last {
		r.s.landed()
	}
}

// land moves the bytes of e to where they belong. Call landed afterwards, without the lock.
func (r *Remote) land(e errand) {
	s, footprint := r.s, r.inFlight.Footprint()
	switch {
	case e.reply != nil && s.hasReplies():
		r.inFlight.MoveTo(&e.reply.body, e.bytes)
		e.reply.finished, e.reply.err = e.last, e.err
		s.rare.deferred.recount(e.reply)
		s.oweReplies(e.bytes)
	case e.bytes > 0:
		r.inFlight.MoveTo(s.sink(), e.bytes)
		s.recountSink()
	}
	r.inFlightChanged(footprint)
	s.storeQueued()
}

// landWrites lands the errands that no function precedes.
func (r *Remote) landWrites() {
	for r.errands.Len() > 0 && r.errands.Front().do == nil {
		r.land(r.errands.Pop())
	}
}

// landed follows up on bytes that have come from the remote.
func (s *Stream) landed() {
	s.advanceReplies()
	if s.held != nil {
		s.account()
	}
	s.publishQueued()
	s.touch()
}

// catchUpWithRemote takes in what the loop itself has written to the remote, so that its next write to
// the stream follows that. Inside a function from Do those bytes may lie behind others that have to
// wait for the function.
func (s *Stream) catchUpWithRemote() {
	if r := s.remote(); r != nil && r.loopWrote.Load() && !r.inDo {
		s.takeRemoteWrites()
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
	waiting := r.errands.Len()
	r.landWrites()
	took := r.errands.Len() < waiting
	r.mu.Unlock()
	if took {
		s.landed()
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
	r.landWrites()
	if r.inFlight.Len() == 0 && !repliesToo {
		return
	}
	for range r.errands.Len() {
		switch e := r.errands.Pop(); {
		case e.do != nil:
			r.errands.Push(e)
		case e.reply != nil:
			r.land(e)
		default:
			footprint := r.inFlight.Footprint()
			s.rare.unsent += r.inFlight.Discard(e.bytes)
			r.inFlightChanged(footprint)
		}
	}
}

func (s *Stream) remote() *Remote {
	if s.rare == nil {
		return nil
	}
	return s.rare.remote
}

// copied follows a ReadFrom, for which the default close may be waiting.
func (r *Remote) copied(srcErr error) {
	r.copying.Add(-1)
	if s := r.s; srcErr != nil && s.is(eofSeen) && !s.is(eofReported|writeClosed) && s.handler.EOF == nil {
		s.closeWithReset(srcErr)
	}
	r.s.touch()
}

// copying reports whether a goroutine is in ReadFrom.
func (s *Stream) copying() bool { return s.remote() != nil && s.remote().copying.Load() > 0 }

// publishQueued tells other goroutines how much output waits, and wakes those that wait for room.
func (s *Stream) publishQueued() {
	r := s.remote()
	if r == nil {
		return
	}
	s.storeQueued()
	if s.copying() && r.queued.Load() <= r.high.Load() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.room.Broadcast()
	}
}

func (s *Stream) storeQueued() {
	r, n := s.rare.remote, 0
	if s.held != nil {
		n = s.held.out.Len() - s.held.out.FileLen()
	}
	r.queued.Store(int64(n))
	if high := int64(min(s.settings.WriteHigh, s.settings.MaxOutput/2)); high != r.high.Load() {
		r.high.Store(high)
	}
	if s.hasReplies() {
		r.firstReply.Store(s.rare.deferred.replies.Front())
		r.behind.Store(int64(s.behindReplies().inMemory))
	} else if r.firstReply.Load() != nil {
		r.firstReply.Store(nil)
		r.behind.Store(0)
	}
}
