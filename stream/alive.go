package stream

import "example.com/eddy"

// SetKeepLoopAlive sets whether the stream, with all its layers, keeps [eddy.Loop.Run] from returning, as it
// does by default. One that does not still works for as long as the loop runs, but the run waits neither
// for its output nor for its close.
func (s *Stream) SetKeepLoopAlive(keep bool) {
	s.assertOwner("Stream.SetKeepLoopAlive")
	bottom := s.bottom()
	if keep == s.keepsLoopAlive() {
		return
	}
	bottom.needExtension().unref = !keep
	bottom.io.SetKeepLoopAlive(keep)
	if d := bottom.ext.dialer; d != nil {
		d.timeout.SetKeepLoopAlive(keep)
	}
	for layer := bottom; layer != nil; layer = layer.above() {
		layer.updateHold()
	}
}

func (s *Stream) keepsLoopAlive() bool { return !s.bottom().extension().unref }

// updateHold keeps the loop alive for an open stream that has neither a descriptor nor a stream beneath
// to do so. The timers that serve streams never do.
func (s *Stream) updateHold() {
	needed := s.transport() != nil && !s.isEnded() && s.keepsLoopAlive() && (s.lower() == nil || s.lower().phase == reported)
	if hold := s.extension().hold; hold != nil && !needed {
		s.ext.hold = nil
		(*hold)()
	} else if hold == nil && needed {
		s.ext.hold = new(s.Loop().Hold())
	}
}

// initTimer readies a timer that serves streams.
func initTimer(t *eddy.Timer, loop *eddy.Loop, callback func()) {
	t.Init(loop, callback)
	t.SetKeepLoopAlive(false)
}
