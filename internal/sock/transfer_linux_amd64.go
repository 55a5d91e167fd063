package sock

// transfer makes a raw recvfrom or sendto with no address, and returns the count or the negated
// errno. In assembly it is one frame deep; package syscall takes two.
//
//go:noescape
func transfer(trap uintptr, fd int, p []byte, flags uintptr) int
