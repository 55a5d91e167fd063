package sock

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// These calls are not overlapped, so they complete on no port, even if package net had tied the
// socket to the runtime's.

func (*system) Read(fd int, kind Kind, p []byte) (int, error) {
	var n, flags uint32
	var err error
	if view := wsaBuf(p); kind.IsSocket() {
		err = windows.WSARecv(windows.Handle(fd), &view, 1, &n, &flags, nil, nil)
	} else {
		err = windows.ReadFile(windows.Handle(fd), p[:view.Len], &n, nil)
	}
	switch {
	case err != nil:
		return 0, callError("read", err)
	case n == 0:
		return 0, io.EOF
	}
	return int(n), nil
}

func (*system) WriteViews(fd int, kind Kind, views [][]byte) (int, error) {
	var vector [MaxViews]windows.WSABuf
	for i, p := range views {
		vector[i] = wsaBuf(p)
		if int(vector[i].Len) < len(p) {
			views = views[:i+1]
			break
		}
	}
	var n uint32
	var err error
	if kind.IsSocket() {
		err = windows.WSASend(windows.Handle(fd), &vector[0], uint32(len(views)), &n, 0, nil, nil)
	} else {
		err = windows.WriteFile(windows.Handle(fd), views[0][:vector[0].Len], &n, nil)
	}
	if err != nil {
		return 0, callError("write", err)
	}
	return int(n), nil
}

// wsaBuf returns as much of p as keeps the sum of MaxViews lengths within 31 bits.
func wsaBuf(p []byte) windows.WSABuf {
	return windows.WSABuf{Len: uint32(min(len(p), 1<<30/MaxViews)), Buf: unsafe.SliceData(p)}
}

func (*system) CloseWrite(fd int) error {
	return callError("shutdown", windows.Shutdown(windows.Handle(fd), windows.SHUT_WR))
}

func (*system) Close(fd int) error {
	err := windows.Closesocket(windows.Handle(fd))
	if errors.Is(err, windows.WSAENOTSOCK) {
		err = windows.CloseHandle(windows.Handle(fd))
	}
	return os.NewSyscallError("close", err)
}

func (*system) ResetOnClose(fd int) {
	_ = windows.SetsockoptLinger(windows.Handle(fd), windows.SOL_SOCKET, windows.SO_LINGER, &windows.Linger{Onoff: 1})
}

func (*system) PendingError(fd int) error {
	errno, err := windows.GetsockoptInt(windows.Handle(fd), windows.SOL_SOCKET, soError)
	if err == nil && errno != 0 {
		err = windows.Errno(errno)
	}
	return portableError(err)
}

func (*system) Unacknowledged(int) (n int, known bool) { return 0, false }

// Failure makes an empty send, which finds a reset that SO_ERROR does not show.
func (*system) Failure(fd int, kind Kind) error {
	if !kind.IsSocket() {
		return nil
	}
	if err := OS.PendingError(fd); err != nil {
		return os.NewSyscallError("write", err)
	}
	_, err := OS.Write(fd, kind, nil)
	for _, lost := range [...]error{windows.WSAECONNRESET, windows.WSAECONNABORTED, windows.WSAENETRESET, windows.WSAETIMEDOUT} {
		if errors.Is(err, lost) {
			return err
		}
	}
	return nil
}

// posixErrnos maps Winsock errors to their POSIX equivalents.
var posixErrnos = map[syscall.Errno]syscall.Errno{
	windows.WSAEACCES:        syscall.EACCES,
	windows.WSAEADDRINUSE:    syscall.EADDRINUSE,
	windows.WSAEADDRNOTAVAIL: syscall.EADDRNOTAVAIL,
	windows.WSAEAFNOSUPPORT:  syscall.EAFNOSUPPORT,
	windows.WSAECONNABORTED:  syscall.ECONNRESET, // what a write gets once the peer has answered one with a reset
	windows.WSAECONNREFUSED:  syscall.ECONNREFUSED,
	windows.WSAECONNRESET:    syscall.ECONNRESET,
	windows.WSAEHOSTUNREACH:  syscall.EHOSTUNREACH,
	windows.WSAEINVAL:        syscall.EINVAL,
	windows.WSAEMFILE:        syscall.EMFILE,
	windows.WSAEMSGSIZE:      syscall.EMSGSIZE,
	windows.WSAENETUNREACH:   syscall.ENETUNREACH,
	windows.WSAENOBUFS:       syscall.ENOBUFS,
	windows.WSAENOTCONN:      syscall.ENOTCONN,
	windows.WSAESHUTDOWN:     syscall.EPIPE,
	windows.WSAETIMEDOUT:     syscall.ETIMEDOUT,
}

// A winsockError matches its own number and the POSIX one, so that programs need only one test.
type winsockError struct{ syscall.Errno }

func (e winsockError) Unwrap() []error { return []error{e.Errno, posixErrnos[e.Errno]} }

func portableError(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok && posixErrnos[errno] != 0 {
		return winsockError{errno}
	}
	return err
}

func callError(call string, err error) error {
	if errors.Is(err, windows.WSAEWOULDBLOCK) {
		return ErrAgain
	}
	return os.NewSyscallError(call, portableError(err))
}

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

func (*system) Accept(listener int, _ bool) (int, Addr, error) {
	var raw windows.RawSockaddrAny
	size := int32(unsafe.Sizeof(raw))
	fd, _, err := acceptCall.Call(uintptr(listener), uintptr(unsafe.Pointer(&raw)), uintptr(unsafe.Pointer(&size)))
	switch socket := windows.Handle(fd); {
	case socket != windows.InvalidHandle: // and non-blocking, like its listener
		_ = windows.SetHandleInformation(socket, windows.HANDLE_FLAG_INHERIT, 0)
		sa, _ := raw.Sockaddr()
		return int(fd), addrOfSockaddr(sa), nil
	case errors.Is(err, windows.WSAECONNRESET), errors.Is(err, windows.WSAENOTCONN): // the second is Wine's
		err = syscall.ECONNABORTED
	}
	return 0, Addr{}, callError("accept", err)
}

func socket(family int) (int, error) {
	handle, err := windows.WSASocket(int32(family), windows.SOCK_STREAM, 0, nil, 0, socketFlags)
	return int(handle), errors.Unwrap(callError("socket", err))
}

func bind(fd int, to windows.Sockaddr) error {
	return callError("bind", windows.Bind(windows.Handle(fd), to))
}

func connect(fd int, to windows.Sockaddr) error {
	if addrOfSockaddr(to).AddrPort().Addr().IsLoopback() {
		disableSYNRetries(fd)
	}
	err := OS.SetBlocking(fd, false)
	if err == nil {
		err = callError("connect", windows.Connect(windows.Handle(fd), to))
	}
	if errors.Is(err, ErrAgain) {
		return nil
	}
	return err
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
