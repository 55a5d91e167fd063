//go:build unix && !linux

package sock

import "golang.org/x/sys/unix"

// prepareAny returns a kind with which Read and Write do not block. They report a bad descriptor.
func prepareAny(fd int) (Kind, error) {
	if fileType(fd) == unix.S_IFSOCK {
		return Unix, nil
	}
	return File, nil
}
