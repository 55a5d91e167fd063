package stream

import "example.com/eddy"

// TimerDeadline returns when the timer of the stream's timeouts is set to fire.
func (s *Stream) TimerDeadline() eddy.Instant {
	return s.Loop().Clock().Add(s.rare.clocks.timer.Remaining())
}

// IsPlain reports whether the stream holds none of the state of optional features.
func (s *Stream) IsPlain() bool { return s.rare == nil }
