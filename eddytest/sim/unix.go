package sim

import (
	"cmp"
	"io"
	"net"
	"os"
	"syscall"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/sock"
)

// A unixSocket is one end of a Unix connection, or of a pipe. Bytes reach the other end at once.
type unixSocket struct {
	descriptor
	peer *unixSocket
	name string // of its listener, if it was accepted
	in   buffer.Buffer
	err  syscall.Errno // until it is reported

	inputClosed, outputClosed bool
}

func (p *process) newUnixPair() (a, b *unixSocket) {
	a, b = new(unixSocket), new(unixSocket)
	a.process, a.peer, b.process, b.peer = p, b, p, a
	return a, b
}

func (p *process) ConnectUnix(path string, prepare func(fd int) error) (int, error) {
	client, server := p.newUnixPair()
	server.name = path
	return p.openWith(client, prepare, func() error {
		switch ln := p.unixListeners[path]; {
		case ln == nil:
			return os.NewSyscallError("connect", syscall.ENOENT)
		case ln.isFull():
			return sock.ErrAgain
		default:
			p.host.logf("%v connect", client)
			ln.enqueue(server)
			return nil
		}
	})
}

func (p *process) OpenPipe() (ends [2]int, err error) {
	r, w := p.newUnixPair()
	if ends[0], err = p.open(r, "pipe"); err != nil {
		return ends, err
	}
	if ends[1], err = p.open(w, "pipe"); err != nil {
		_ = p.Close(ends[0])
	}
	return ends, err
}

func (c *unixSocket) String() string {
	if name := cmp.Or(c.name, c.peer.name); name != "" {
		return "unix " + name
	}
	return "pipe"
}

func (c *unixSocket) capacity() int { return c.process.host.config.SocketBuffer }

func (c *unixSocket) ready() (events poller.Events) {
	switch {
	case c.inputClosed && c.outputClosed:
		return poller.Broken
	case c.inputClosed:
		events = poller.Read | poller.PeerClosed
	case c.in.Len() > 0:
		events = poller.Read
	}
	if c.peer.in.Len() <= c.capacity()/4 {
		events |= poller.Write
	}
	return events
}

func (c *unixSocket) read(p []byte) (int, error) {
	switch {
	case c.in.Len() > 0:
		defer notify(c.peer)
		return c.in.Read(p)
	case c.err != 0:
		return 0, c.takeError()
	case c.inputClosed:
		return 0, io.EOF
	}
	return 0, sock.ErrAgain
}

func (c *unixSocket) room(want int) (int, error) {
	switch free := c.capacity() - c.peer.in.Len(); {
	case c.outputClosed:
		return 0, syscall.EPIPE
	case free > 0:
		return min(want, free), nil
	}
	return 0, sock.ErrAgain
}

func (c *unixSocket) peerBuffer() *buffer.Buffer { return &c.peer.in }

func (c *unixSocket) wrote(int) { notify(c.peer) }

func (c *unixSocket) closeWrite() error {
	c.outputClosed, c.peer.inputClosed = true, true
	notify(c)
	notify(c.peer)
	return nil
}

func (c *unixSocket) close() {
	if c.in.Len() > 0 {
		c.peer.err = syscall.ECONNRESET
	}
	c.in.Reset()
	c.peer.inputClosed, c.peer.outputClosed = true, true
	notify(c.peer)
}

func (c *unixSocket) takeError() error { return takeErrno(&c.err) }

func (c *unixSocket) failure() error {
	if c.err == 0 && c.inputClosed && c.outputClosed {
		return syscall.EPIPE
	}
	return c.takeError()
}

func (c *unixSocket) addrs() (local, remote net.Addr) {
	return &net.UnixAddr{Name: cmp.Or(c.name, "@"), Net: "unix"}, &net.UnixAddr{Name: cmp.Or(c.peer.name, "@"), Net: "unix"}
}
