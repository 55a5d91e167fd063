package sock

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// posixErrnos holds what other systems call the errors of Winsock.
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

func portable(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok && posixErrnos[errno] != 0 {
		return winsockError{errno}
	}
	return err
}

func callError(call string, err error) error {
	if errors.Is(err, windows.WSAEWOULDBLOCK) {
		return ErrAgain
	}
	return os.NewSyscallError(call, portable(err))
}
