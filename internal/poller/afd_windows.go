package poller

import (
	"errors"
	"fmt"
	"math"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// AFD is the driver beneath Winsock. Its poll request is what select and WSAPoll are made of. Though
// Microsoft does not document it, libuv, mio and libevent rest on it too.
const (
	afdPoll = 0x12024

	afdReceive     = 1 << 0
	afdSend        = 1 << 2
	afdDisconnect  = 1 << 3
	afdAbort       = 1 << 4
	afdLocalClose  = 1 << 5
	afdAccept      = 1 << 7
	afdConnectFail = 1 << 8

	afdReadable = afdReceive | afdAccept | afdDisconnect
	afdBroken   = afdAbort | afdConnectFail

	sioBaseHandle = 0x48000022
	soType        = 0x1008
)

// afdPollInfo has the layout of AFD_POLL_INFO with one socket.
type afdPollInfo struct {
	timeout   int64
	count     uint32
	exclusive uint32
	socket    windows.Handle
	events    uint32
	status    windows.NTStatus
	_         [8 - unsafe.Sizeof(uintptr(0))]byte
}

func afdQuestion(socket windows.Handle, interest Events) afdPollInfo {
	info := afdPollInfo{timeout: math.MaxInt64, count: 1, socket: socket, events: afdBroken | afdLocalClose}
	if interest&Read != 0 {
		info.events |= afdReadable
	}
	if interest&Write != 0 {
		info.events |= afdSend
	}
	return info
}

func (info *afdPollInfo) answer() (ready Events) {
	switch {
	case info.count == 0:
		return 0
	case info.events&afdLocalClose != 0:
		return Invalid
	case info.events&afdBroken != 0:
		return Broken
	}
	if info.events&afdReadable != 0 {
		ready |= Read
	}
	if info.events&afdSend != 0 {
		ready |= Write
	}
	return ready
}

// openAFD returns a handle to the driver, with no socket behind it, whose requests complete on port.
func openAFD(port windows.Handle) (afd windows.Handle, err error) {
	attributes := windows.OBJECT_ATTRIBUTES{Length: uint32(unsafe.Sizeof(windows.OBJECT_ATTRIBUTES{}))}
	if attributes.ObjectName, err = windows.NewNTUnicodeString(`\Device\Afd\Eddy`); err != nil {
		return 0, err
	}
	if err := windows.NtCreateFile(&afd, windows.SYNCHRONIZE, &attributes, new(windows.IO_STATUS_BLOCK), nil, 0,
		windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE, windows.FILE_OPEN, 0, 0, 0); err != nil {
		return 0, os.NewSyscallError("NtCreateFile", err)
	}
	if _, err := windows.CreateIoCompletionPort(afd, port, 0, 0); err != nil {
		return 0, errors.Join(os.NewSyscallError("CreateIoCompletionPort", err), windows.CloseHandle(afd))
	}
	return afd, nil
}

// baseSocket returns the handle by which AFD knows a socket, beneath any layered provider.
func baseSocket(fd int) (base windows.Handle, err error) {
	// Wine answers the second call for any number at all.
	if _, err := windows.GetsockoptInt(windows.Handle(fd), windows.SOL_SOCKET, soType); err == nil {
		err = windows.WSAIoctl(windows.Handle(fd), sioBaseHandle, nil, 0,
			(*byte)(unsafe.Pointer(&base)), uint32(unsafe.Sizeof(base)), new(uint32), nil, 0)
		return base, os.NewSyscallError("WSAIoctl", err)
	}
	switch kind, err := windows.GetFileType(windows.Handle(fd)); {
	case err != nil:
		return 0, os.NewSyscallError("GetFileType", syscall.EBADF)
	case kind == windows.FILE_TYPE_DISK:
		return 0, ErrAlwaysReady
	}
	return 0, fmt.Errorf("iocp watches sockets and files, not pipes or consoles: %w", errors.ErrUnsupported)
}
