package sim

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/sock"
)

// A tcpSocket is one end of a connection. This file has what a program sees of it, which follows Linux, and
// segment.go has the protocol.
//
// The bytes that a socket writes go straight into its peer's buffer. Segments carry only offsets, which say how
// many of those the peer may read. As in TCP, a FIN takes one offset.
type tcpSocket struct {
	descriptor
	local, remote netip.AddrPort
	peer          *tcpSocket // nil until a SYN has been taken
	path          *path      // to the peer
	listener      *listener  // of a socket that was not dialed
	index         int32      // in process.connections; negative if it is not there

	state        tcpState
	finQueued    bool
	finReceived  bool
	orphan       bool // its descriptor is closed
	resetOnClose bool
	retries      uint8
	err          syscall.Errno // until it is reported

	written, sent, acked, window int64 // of the output; the peer has room up to window

	in                             buffer.Buffer
	received, consumed, advertised int64 // of the input

	keepAlive   time.Duration // zero for none
	heardAt     int64         // when the peer's latest segment came
	lastArrival int64         // of the latest segment that this socket sent
	timer       *event        // nil until it is first needed
}

type tcpState uint8

const (
	synSent tcpState = iota
	synReceived
	established // also while it closes in order, and afterwards
	dead        // by a reset, a timeout or a crash
)

// A flow tells apart the connections that a host has dialed.
type flow struct {
	port   uint16
	remote netip.AddrPort
}

func (p *process) Connect(from, to sock.Addr, prepare func(fd int) error) (int, error) {
	c := &tcpSocket{remote: to.AddrPort(), index: -1}
	return p.openWith(c, prepare, func() error { return c.connect(from.AddrPort()) })
}

func (c *tcpSocket) connect(from netip.AddrPort) error {
	p, h := c.process, c.process.host
	if ip := from.Addr(); ip.IsValid() && !ip.IsUnspecified() && !h.owns(ip) {
		return os.NewSyscallError("bind", syscall.EADDRNOTAVAIL)
	}
	ip, err := h.source(from.Addr(), c.remote.Addr())
	if err != nil {
		return os.NewSyscallError("connect", err)
	}
	free := func(port uint16) bool {
		_, taken := p.dialed[flow{port, c.remote}]
		return !taken && len(p.tcpListeners[port]) == 0
	}
	port := from.Port()
	if port != 0 && !free(port) {
		return os.NewSyscallError("bind", syscall.EADDRINUSE)
	}
	if port == 0 {
		if port = h.ephemeralPort(free); port == 0 {
			return os.NewSyscallError("connect", syscall.EADDRNOTAVAIL)
		}
	}
	c.local = netip.AddrPortFrom(ip, port)
	p.dialed[flow{port, c.remote}] = struct{}{}
	c.register()
	c.log("connect")
	c.sendSYN()
	return nil
}

func (c *tcpSocket) register() {
	p := c.process
	c.index, c.advertised, c.heardAt = int32(len(p.connections)), c.capacity(), p.sim.now
	p.connections = append(p.connections, c)
}

// unregister frees the socket's port, once it has nothing more to send.
func (c *tcpSocket) unregister() {
	if c.index < 0 {
		return
	}
	p := c.process
	last := len(p.connections) - 1
	moved := p.connections[last]
	p.connections[c.index], moved.index = moved, c.index
	p.connections[last], p.connections, c.index = nil, p.connections[:last], -1
	if c.listener == nil {
		delete(p.dialed, flow{c.local.Port(), c.remote})
	}
	if c.timer != nil {
		p.sim.cancel(c.timer)
	}
}

func (c *tcpSocket) String() string {
	return fmt.Sprintf("tcp %d-%s", c.local.Port(), c.process.sim.describe(c.remote))
}

func (c *tcpSocket) log(event string) {
	if c.process.sim.trace != nil {
		c.process.host.logf("%v %s", c, event)
	}
}

func (c *tcpSocket) capacity() int64 { return int64(c.process.host.config.SocketBuffer) }

func (c *tcpSocket) unread() int64 { return c.received - c.consumed - offsetOfFIN(c.finReceived) }

func offsetOfFIN(fin bool) int64 {
	if fin {
		return 1
	}
	return 0
}

func (c *tcpSocket) ready() (events poller.Events) {
	switch {
	case c.state == dead, c.finQueued && c.finReceived:
		return poller.Broken
	case c.state != established:
		return 0
	case c.finReceived:
		events = poller.Read | poller.PeerClosed
	case c.unread() > 0:
		events = poller.Read
	}
	if queued := c.written - c.acked; c.finQueued || 3*queued <= 2*c.capacity() { // a third is free
		events |= poller.Write
	}
	return events
}

func (c *tcpSocket) read(p []byte) (int, error) {
	if n := min(int64(len(p)), c.unread()); n > 0 {
		_, _ = c.in.Read(p[:n])
		c.consumed += n
		c.openWindow()
		return int(n), nil
	}
	switch {
	case c.finReceived, c.state == dead && c.err == 0:
		return 0, io.EOF
	case c.state == dead:
		return 0, c.takeError()
	}
	return 0, sock.ErrAgain
}

func (c *tcpSocket) room(want int) (int, error) {
	free := c.capacity() - (c.written - c.acked)
	switch {
	case c.err != 0:
		return 0, c.takeError()
	case c.state == dead || c.finQueued:
		return 0, syscall.EPIPE
	case c.state != established || free == 0:
		return 0, sock.ErrAgain
	}
	return c.process.sim.split(int(min(int64(want), free)), c.path.Split), nil
}

func (c *tcpSocket) peerBuffer() *buffer.Buffer { return &c.peer.in }

func (c *tcpSocket) wrote(n int) {
	if c.written == c.acked {
		c.retries = 0 // those were of keep-alive probes
	}
	c.written += int64(n)
	c.transmit()
}

func (c *tcpSocket) closeWrite() error {
	if c.state != established {
		return syscall.ENOTCONN
	}
	if !c.finQueued {
		c.finQueued = true
		c.wrote(1)
		notify(c)
	}
	return nil
}

func (c *tcpSocket) close() {
	switch c.orphan = true; {
	case c.state == synSent || c.state == dead:
		c.die(0)
	case c.resetOnClose || c.unread() > 0:
		c.abort(0)
	default:
		_ = c.closeWrite()
		c.advanceOrphan()
	}
	c.in.Reset()
}

func (c *tcpSocket) takeError() error { return takeErrno(&c.err) }

func (c *tcpSocket) failure() error { return c.takeError() }

func (c *tcpSocket) addrs() (local, remote net.Addr) {
	if c.state == established {
		remote = net.TCPAddrFromAddrPort(c.remote)
	}
	return net.TCPAddrFromAddrPort(c.local), remote
}

func (c *tcpSocket) unacknowledged() int {
	n := c.written - c.acked
	if n > 0 && !sock.CountsFIN { // package stream corrects the count as the real system needs
		n -= offsetOfFIN(c.finQueued)
	}
	return int(n)
}
