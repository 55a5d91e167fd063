package stream

import "example.com/eddy"

// Holdings returns how many of a loop's streams have buffers, and how much memory is in those.
func Holdings(loop *eddy.Loop) (holders, bytes int) {
	h := hubs.Get(loop)
	return len(h.entries), h.total
}

// Descriptor returns the number of a stream's descriptor.
func Descriptor(s *Stream) int { return s.io.FD() }
