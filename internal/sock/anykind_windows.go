package sock

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/windows"
)

var errMayBlock = fmt.Errorf("eddy: on Windows only a socket or a disk file can be used without blocking: %w", errors.ErrUnsupported)

// prepareAny returns a kind with which Read and Write do not block. A socket's mode cannot be read, so
// it is set each time, and not restored.
func prepareAny(fd int) (Kind, error) {
	if isSocket(fd) {
		return TCP, OS.SetBlocking(fd, false)
	}
	switch fileType, err := windows.GetFileType(windows.Handle(fd)); {
	case err != nil:
		return 0, os.NewSyscallError("getfiletype", err)
	case fileType != windows.FILE_TYPE_DISK:
		return 0, errMayBlock
	}
	return File, nil
}
