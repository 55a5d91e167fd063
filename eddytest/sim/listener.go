package sim

import (
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/queue"
	"example.com/eddy/internal/sock"
)

const defaultBacklog = 4096 // Linux's somaxconn

// A listener takes TCP connections, or with a name Unix ones.
type listener struct {
	descriptor
	binding
	name    string
	waiting queue.FIFO[streamSocket]
	backlog int
	closed  bool

	keepAlive, deferAccept time.Duration
}

func (p *process) Listen(network, address string, prepare func(network, address string, fd int) error) (int, net.Addr, error) {
	ln := &listener{backlog: defaultBacklog}
	fd, err := p.listen(ln, network, address, prepare)
	if err != nil {
		return 0, nil, &net.OpError{Op: "listen", Net: network, Err: err}
	}
	p.host.logf("%v listen", ln)
	return fd, ln.localAddr(), nil
}

func (p *process) listen(ln *listener, network, address string, prepare func(network, address string, fd int) error) (int, error) {
	if network == "unix" {
		return p.openWith(ln, func(fd int) error { return prepare(network, address, fd) }, func() error { return ln.bindName(address) })
	}
	var err error
	if ln.binding, err = p.host.parseBinding(network, address); err != nil {
		return 0, err
	}
	return p.openWith(ln,
		func(fd int) error { return prepare(ln.controlNetwork(network), ln.addr.String(), fd) },
		func() error { return p.tcpListeners.bind(p.host, ln) })
}

func (ln *listener) bindName(name string) error {
	switch {
	case name == "":
		return os.NewSyscallError("bind", syscall.EINVAL)
	case ln.process.unixListeners[name] != nil:
		return os.NewSyscallError("bind", syscall.EADDRINUSE)
	}
	ln.name, ln.process.unixListeners[name] = name, ln
	return nil
}

func (ln *listener) localAddr() net.Addr {
	if ln.name != "" {
		return &net.UnixAddr{Name: ln.name, Net: "unix"}
	}
	return net.TCPAddrFromAddrPort(ln.addr)
}

func (ln *listener) String() string {
	if ln.name != "" {
		return "unix " + ln.name
	}
	return fmt.Sprint("tcp ", ln.addr.Port())
}

func (ln *listener) ready() poller.Events {
	if ln.waiting.Len() > 0 {
		return poller.Read
	}
	return 0
}

// isFull lets one more wait than the backlog says, as Linux does.
func (ln *listener) isFull() bool { return ln.waiting.Len() > ln.backlog }

func (ln *listener) enqueue(c streamSocket) {
	ln.waiting.Push(c)
	notify(ln)
}

func (p *process) receiveSYN(g *segment) {
	client, back := g.from, g.path.reverse()
	switch ln := p.tcpListeners.find(client.local, client.remote); {
	case client.peer != nil && client.peer.state != dead: // the SYN is a repeat
		client.peer.send(synAck, 0)
	case p.host.silent[client.remote.Port()], ln != nil && ln.isFull(), ln == nil && back.isDown():
		g.drop()
	case ln == nil:
		p.sim.launch(&segment{path: back, to: client, kind: reset}, back.send(0))
	default:
		c := &tcpSocket{local: client.remote, remote: client.local, peer: client, path: back, listener: ln, state: synReceived, keepAlive: ln.keepAlive}
		c.process = p
		if client.state == synSent || client.peer == nil {
			client.peer = c
		}
		c.register()
		c.send(synAck, 0)
	}
}

// admit completes a handshake with the client's segment g, if it can.
func (ln *listener) admit(c *tcpSocket, g *segment) bool {
	switch {
	case ln.closed:
		c.abort(0)
	case ln.isFull(), g.end == g.start && c.silence() < ln.deferAccept && c.retries < synAckRetries:
		g.drop()
	default:
		c.state = established
		ln.enqueue(c)
	}
	return c.state == established
}

func (p *process) Accept(fd int, _ bool) (int, sock.Addr, error) {
	ln, ok := p.file(fd).(*listener)
	switch {
	case !ok:
		return 0, sock.Addr{}, os.NewSyscallError("accept", syscall.EBADF)
	case ln.waiting.Len() == 0:
		return 0, sock.Addr{}, sock.ErrAgain
	}
	fd, err := p.open(ln.waiting.Front(), "accept")
	if err != nil {
		return 0, sock.Addr{}, err
	}
	c := ln.waiting.Pop()
	p.host.logf("%v accept", c)
	if c, ok := c.(*tcpSocket); ok {
		return fd, addrOf(c.remote), nil
	}
	return fd, sock.Addr{}, nil
}

// close resets the connections that are waiting.
func (ln *listener) close() {
	ln.closed = true
	ln.process.tcpListeners.unbind(ln)
	delete(ln.process.unixListeners, ln.name)
	for ln.waiting.Len() > 0 {
		c := ln.waiting.Pop()
		switch c := c.(type) {
		case *tcpSocket:
			c.resetOnClose = true
		case *unixSocket:
			c.peer.err = syscall.ECONNRESET
		}
		c.close()
	}
}
