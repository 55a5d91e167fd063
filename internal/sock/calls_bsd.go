//go:build unix && !linux

package sock

import (
	"errors"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const isSolaris = runtime.GOOS == "solaris" || runtime.GOOS == "illumos"

// options holds the numbers of the socket options that these systems do not agree on, or zero where
// one has no such option.
var options = map[string]struct{ keepIdle, keepInterval, reusePort int }{
	"darwin":    {0x10, 0x101, 0},        // TCP_KEEPALIVE, TCP_KEEPINTVL
	"dragonfly": {0x100, 0x200, 0x200},   // TCP_KEEPIDLE, TCP_KEEPINTVL, SO_REUSEPORT
	"freebsd":   {0x100, 0x200, 0x10000}, // the same, but SO_REUSEPORT_LB
	"netbsd":    {3, 5, 0},
}[runtime.GOOS]

func setKeepAlive(fd, seconds int) error {
	const threshold = 0x16 // TCP_KEEPALIVE_THRESHOLD, in milliseconds and at least 10 s
	switch {
	case isSolaris:
		return setOption(fd, unix.IPPROTO_TCP, threshold, max(seconds, 10)*1000)
	case options.keepIdle == 0:
		return nil // OpenBSD has one period for the whole system
	}
	return errors.Join(setOption(fd, unix.IPPROTO_TCP, options.keepIdle, seconds),
		setOption(fd, unix.IPPROTO_TCP, options.keepInterval, seconds))
}

func (*system) ReusePort(fd int) error {
	if options.reusePort == 0 {
		return errReusePort
	}
	return setOption(fd, unix.SOL_SOCKET, options.reusePort, 1)
}

func (*system) Unacknowledged(fd int) (n int, known bool) {
	err := errors.ErrUnsupported
	switch runtime.GOOS {
	case "darwin":
		n, err = unix.GetsockoptInt(fd, unix.SOL_SOCKET, 0x1024) // SO_NWRITE
	case "freebsd":
		n, err = unix.IoctlGetInt(fd, 0x40046677) // FIONWRITE
	case "netbsd":
		n, err = unix.IoctlGetInt(fd, 0x40046679) // FIONWRITE
	}
	return n, err == nil
}

// socketFailure tries a Unix socket with an empty send, because poll on macOS takes a half-close for
// a hang-up.
func socketFailure(fd int, kind Kind) error {
	if err := OS.PendingError(fd); err != nil || kind == TCP {
		return os.NewSyscallError("write", err)
	}
	err := unix.Sendto(fd, nil, unix.MSG_DONTWAIT, nil)
	if errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ENOTCONN) || errors.Is(err, unix.ECONNRESET) {
		return errNoReader
	}
	return nil
}

func socket(family int) (int, error) {
	return create(func() (int, error) { return unix.Socket(family, unix.SOCK_STREAM, 0) })
}

func accept(listener int, _ bool) (fd int, peer Addr, err error) {
	fd, err = create(func() (int, error) {
		fd, sa, err := unix.Accept(listener)
		peer = addrOfSockaddr(sa)
		return fd, err
	})
	if errors.Is(err, unix.EPROTO) { // System V's error for an aborted connection
		err = unix.ECONNABORTED
	}
	return fd, peer, err
}

// create sets a new descriptor's flags before a child can inherit it. Not all of these systems can
// do that in one call.
func create(open func() (int, error)) (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := open()
	if err != nil {
		return 0, err
	}
	unix.CloseOnExec(fd)
	if err := unix.SetNonblock(fd, true); err != nil {
		_ = unix.Close(fd)
		return 0, err
	}
	return fd, nil
}

func (*system) Read(fd int, kind Kind, p []byte) (int, error) {
	if !kind.IsSocket() {
		return readFile(fd, p)
	}
	return receive(fd, p)
}

func (*system) WriteViews(fd int, kind Kind, views [][]byte) (int, error) {
	if !kind.IsSocket() {
		return writeFile(fd, kind, func() (int, error) { return unix.Write(fd, views[0]) })
	}
	if isSolaris {
		views = views[:min(len(views), 16)] // IOV_MAX
	}
	return send(fd, views)
}

// configure need not change how ICMP errors are reported: they already reach only connected sockets.
func (s *DatagramSocket) configure() { s.fitLargestDatagram() }
