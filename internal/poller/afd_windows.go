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

// AFD is the driver beneath Winsock. Its poll request underlies select and WSAPoll. Though
// Microsoft does not document it, libuv, mio and libevent rely on it too.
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

	sioBSPHandle       = 0x4800001b
	sioBSPHandleSelect = 0x4800001c
	sioBSPHandlePoll   = 0x4800001d
	sioBaseHandle      = 0x48000022
	soType             = 0x1008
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

func newAFDPollInfo(socket windows.Handle, interest Events) afdPollInfo {
	info := afdPollInfo{timeout: math.MaxInt64, count: 1, socket: socket, events: afdBroken | afdLocalClose}
	if interest&Read != 0 {
		info.events |= afdReadable
	}
	if interest&Write != 0 {
		info.events |= afdSend
	}
	return info
}

func (info *afdPollInfo) ready() (ready Events) {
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
func baseSocket(fd int) (windows.Handle, error) {
	// Check that it is a socket first: under Wine, unwrapSocket succeeds for any number.
	if _, err := windows.GetsockoptInt(windows.Handle(fd), windows.SOL_SOCKET, soType); err == nil {
		return unwrapSocket(windows.Handle(fd))
	}
	switch kind, err := windows.GetFileType(windows.Handle(fd)); {
	case err != nil:
		return 0, os.NewSyscallError("GetFileType", syscall.EBADF)
	case kind == windows.FILE_TYPE_DISK:
		return 0, ErrAlwaysReady
	}
	return 0, fmt.Errorf("iocp watches sockets and files, not pipes or consoles: %w", errors.ErrUnsupported)
}

// unwrapSocket asks for the base handle. Providers are told to pass that ioctl down, but some
// refuse it, and must be unwrapped one at a time.
func unwrapSocket(socket windows.Handle) (base windows.Handle, err error) {
	const maxProviders = 16 // ends a circular chain
	for range maxProviders {
		if base, err = queryHandle(socket, sioBaseHandle); err == nil {
			return base, nil
		}
		next := handleBeneath(socket)
		if next == socket {
			break
		}
		socket = next
	}
	return 0, err
}

// handleBeneath returns the handle of the next provider down, or socket if there is none.
func handleBeneath(socket windows.Handle) windows.Handle {
	for _, ioctl := range [...]uint32{sioBSPHandleSelect, sioBSPHandlePoll, sioBSPHandle} {
		if next, err := queryHandle(socket, ioctl); err == nil && next != socket {
			return next
		}
	}
	return socket
}

// queryHandle is a variable so that a test can imitate a layered provider.
var queryHandle = func(socket windows.Handle, ioctl uint32) (handle windows.Handle, err error) {
	// The call is synchronous, and writes no more than the size of the handle.
	err = windows.WSAIoctl(socket, ioctl, nil, 0, (*byte)(unsafe.Pointer(&handle)), uint32(unsafe.Sizeof(handle)), new(uint32), nil, 0)
	return handle, os.NewSyscallError("WSAIoctl", err)
}
