package stream

// AfterClose has fn called once the stream has closed, after the Closed callback of whichever handler it
// has by then, and with the same error. It is for code that hands a stream out and has to know its end.
// Several functions run in the order of their calls. It panics if the stream's close has been reported already.
func (s *Stream) AfterClose(fn func(error)) {
	s.assertOwner("Stream.AfterClose")
	if fn == nil || s.phase == reported {
		misuse("Stream.AfterClose", "it takes a function, and a stream that has not closed")
	}
	ext := s.needExtension()
	ext.afterClose = &closeHook{fn, ext.afterClose}
}

type closeHook struct {
	fn      func(error)
	earlier *closeHook
}

func (s *Stream) runCloseHooks() {
	for h := s.extension().afterClose; h != nil; h = h.earlier {
		s.ext.afterClose = nil
		defer h.fn(s.finalError()) // so that the oldest runs first, and a panic skips none
	}
}
