package sock

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// What package windows lacks.
const (
	soError            = 0x1007
	soType             = 0x1008
	soExclusiveAddrUse = ^windows.SO_REUSEADDR
	fionbio            = 0x8004667e
	sioTCPInitialRTO   = windows.IOC_IN | windows.IOC_VENDOR | 17

	socketFlags = windows.WSA_FLAG_OVERLAPPED | windows.WSA_FLAG_NO_HANDLE_INHERIT
)

var acceptCall = windows.NewLazySystemDLL("ws2_32.dll").NewProc("accept")

// The socket addresses of package windows, for the code that all systems share.
type (
	sockaddr      = windows.Sockaddr
	sockaddrInet4 = windows.SockaddrInet4
	sockaddrInet6 = windows.SockaddrInet6
	sockaddrUnix  = windows.SockaddrUnix
)

func (*system) Accept(listener int) (int, Addr, error) {
	var raw windows.RawSockaddrAny
	size := int32(unsafe.Sizeof(raw))
	fd, _, err := acceptCall.Call(uintptr(listener), uintptr(unsafe.Pointer(&raw)), uintptr(unsafe.Pointer(&size)))
	switch socket := windows.Handle(fd); {
	case socket != windows.InvalidHandle: // and non-blocking, like its listener
		_ = windows.SetHandleInformation(socket, windows.HANDLE_FLAG_INHERIT, 0)
		sa, _ := raw.Sockaddr()
		return int(fd), addrOfSockaddr(sa), nil
	case errors.Is(err, windows.WSAECONNRESET):
		err = syscall.ECONNABORTED
	}
	return 0, Addr{}, callError("accept", err)
}

func connect(family int, to windows.Sockaddr) (int, error) {
	socket, err := windows.WSASocket(int32(family), windows.SOCK_STREAM, 0, nil, 0, socketFlags)
	if err != nil {
		return 0, callError("socket", err)
	}
	if addrOfSockaddr(to).AddrPort().Addr().IsLoopback() {
		disableSYNRetries(int(socket))
	}
	if err = OS.SetBlocking(int(socket), false); err == nil {
		err = callError("connect", windows.Connect(socket, to))
	}
	if err != nil && !errors.Is(err, ErrAgain) {
		_ = windows.Closesocket(socket)
		return 0, err
	}
	return int(socket), nil
}

// disableSYNRetries makes a refused connect fail at once. Windows would resend its SYN for 2 s.
// A system that lacks the option is only slower.
func disableSYNRetries(fd int) {
	const defaultRTT, noRetransmissions, firstBuildWithNone = 0xffff, 0xfe, 16299
	parameters := struct {
		rtt             uint16
		retransmissions uint8
	}{defaultRTT, 1}
	if _, _, build := windows.RtlGetNtVersionNumbers(); build >= firstBuildWithNone {
		parameters.retransmissions = noRetransmissions
	}
	_ = ioctl(fd, sioTCPInitialRTO, &parameters)
}

func setKeepAlive(fd, seconds int) error {
	values := windows.TCPKeepalive{OnOff: 1, Time: uint32(seconds) * 1000, Interval: uint32(seconds) * 1000}
	return ioctl(fd, windows.SIO_KEEPALIVE_VALS, &values)
}

func ioctl[T any](fd int, code uint32, in *T) error {
	return callError("wsaioctl", windows.WSAIoctl(windows.Handle(fd), code,
		(*byte)(unsafe.Pointer(in)), uint32(unsafe.Sizeof(*in)), nil, 0, new(uint32), nil, 0))
}

// ReusePort fails: the nearest option here lets one listener steal another's port.
func (*system) ReusePort(int) error { return errReusePort }

func (*system) NoReuseAddr(fd int) error {
	return setOption(fd, windows.SOL_SOCKET, soExclusiveAddrUse, 1)
}

// SetBacklog fails: listening again would succeed, and change nothing.
func (*system) SetBacklog(int, int) error {
	return fmt.Errorf("a listener's backlog cannot be changed on Windows: %w", errors.ErrUnsupported)
}

func setOption(fd, level, option, value int) error {
	return callError("setsockopt", windows.SetsockoptInt(windows.Handle(fd), level, option, value))
}

func duplicate(fd int) (int, error) {
	var dup windows.Handle
	var info windows.WSAProtocolInfo
	var err error
	if self := windows.CurrentProcess(); !isSocket(fd) {
		err = windows.DuplicateHandle(self, windows.Handle(fd), self, &dup, 0, false, windows.DUPLICATE_SAME_ACCESS)
	} else if err = windows.WSADuplicateSocket(windows.Handle(fd), windows.GetCurrentProcessId(), &info); err == nil {
		const fromInfo = -1
		dup, err = windows.WSASocket(fromInfo, fromInfo, fromInfo, &info, 0, socketFlags)
	}
	return int(dup), callError("duplicate", err)
}

func isSocket(fd int) bool {
	_, err := windows.GetsockoptInt(windows.Handle(fd), windows.SOL_SOCKET, soType)
	return err == nil
}

// Export fails: package os can make a file only of a handle that is not a socket.
func (*system) Export(int, string) (*os.File, error) {
	return nil, fmt.Errorf("a socket cannot become a file on Windows: %w", errors.ErrUnsupported)
}

func (*system) Inspect(fd int) (kind Kind, blocking bool, err error) {
	switch socketType, err := windows.GetsockoptInt(windows.Handle(fd), windows.SOL_SOCKET, soType); {
	case err != nil && isWriteOnlyFile(windows.Handle(fd)):
		return WriteOnly, false, nil
	case err != nil:
		return File, false, nil
	case socketType != windows.SOCK_STREAM:
		return 0, false, errNotStream
	}
	return streamKind(fd), false, nil
}

func isWriteOnlyFile(h windows.Handle) bool {
	kind, _ := windows.GetFileType(h) // on a pipe, even an empty read would block
	return kind == windows.FILE_TYPE_DISK && errors.Is(windows.ReadFile(h, nil, new(uint32), nil), windows.ERROR_ACCESS_DENIED)
}

// Isolate makes the socket non-blocking, for these calls have no flag to keep them from blocking.
func (*system) Isolate(fd int, _ bool) (int, error) { return fd, OS.SetBlocking(fd, false) }

func (*system) SetBlocking(fd int, blocking bool) error {
	if !isSocket(fd) {
		return nil
	}
	nonBlocking := uint32(1)
	if blocking {
		nonBlocking = 0
	}
	return ioctl(fd, fionbio, &nonBlocking)
}

func (*system) LocalAddr(fd int) net.Addr { return netAddr(windows.Getsockname(windows.Handle(fd))) }

func (*system) RemoteAddr(fd int) net.Addr { return netAddr(windows.Getpeername(windows.Handle(fd))) }
