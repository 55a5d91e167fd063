package sock

import (
	"errors"
	"io"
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
