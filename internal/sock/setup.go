package sock

import (
	"cmp"
	"syscall"
	"time"
)

// Tune turns on no-delay, and keep-alive probes at the given period, or turns those off if it is
// negative. It sets every option that it can, and the socket works without the others: a multipath
// one may refuse them.
func Tune(fd int, keepAlive time.Duration) error {
	err, on := setOption(fd, syscall.IPPROTO_TCP, syscall.TCP_NODELAY, 1), 0
	if keepAlive >= 0 {
		err, on = cmp.Or(err, setKeepAlive(fd, wholeSeconds(keepAlive))), 1
	}
	return cmp.Or(err, setOption(fd, syscall.SOL_SOCKET, syscall.SO_KEEPALIVE, on))
}

func wholeSeconds(d time.Duration) int {
	return int((min(d, 9*time.Hour) + time.Second - 1) / time.Second)
}

// Abandon closes a socket that no stream will take over. If it is connected by TCP the peer is reset,
// and so does not take the failure for an empty message.
func Abandon(fd int) {
	ResetOnClose(fd)
	_ = Close(fd)
}

// Duplicate returns a descriptor of its own for what c holds. It is non-blocking only if c is.
func Duplicate(c syscall.Conn) (fd int, err error) {
	if controlErr := control(c, func(original int) { fd, err = duplicate(original) }); controlErr != nil {
		return 0, controlErr
	}
	return fd, err
}

func control(c syscall.Conn, f func(fd int)) error {
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Control(func(fd uintptr) { f(int(fd)) })
}
