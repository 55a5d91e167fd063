package stream

import (
	"time"

	"example.com/eddy"
)

const shortageDelay = 10 * time.Millisecond

// retryWriteLater answers ENOBUFS, with which macOS, the BSDs and Windows say that the kernel is short
// of memory for now. The socket stays writable meanwhile, so a timer stands in for that event.
func (s *Stream) retryWriteLater() {
	s.set(blocked)
	r := s.needRare()
	if r.writeRetry == nil {
		r.writeRetry = new(eddy.Timer)
		r.writeRetry.Init(s.Loop(), func() { s.wake(eddy.Write) })
	}
	r.writeRetry.Start(shortageDelay)
	s.touch() // to drop its interest in writing
}

func (s *Stream) awaitsWriteRetry() bool {
	return s.rare != nil && s.rare.writeRetry != nil && s.rare.writeRetry.Active()
}

func (s *Stream) cancelWriteRetry() {
	if s.rare != nil && s.rare.writeRetry != nil {
		s.rare.writeRetry.Stop()
	}
}
