package goroutine

// GrowStack gives a new goroutine the stack that even a small job needs, in one step and while there
// are no frames to copy.
func GrowStack() { useStack(0) }

//go:noinline
func useStack(i int) byte {
	var frame [5 << 10]byte
	frame[i] = 1
	return frame[i/2]
}
