//go:build !amd64

package sock

import (
	"syscall"
	"unsafe"
)

// transfer makes a raw recvfrom or sendto with no address, and returns the count or the negated
// errno.
func transfer(trap uintptr, fd int, p []byte, flags uintptr) int {
	n, _, errno := syscall.RawSyscall6(trap, uintptr(fd),
		uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
	if errno != 0 {
		return -int(errno)
	}
	return int(n)
}
