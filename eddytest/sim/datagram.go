package sim

import (
	"cmp"
	"net/netip"
	"os"
	"syscall"
	"time"

	"example.com/eddy/internal/sock"
)

// maxQueueing is the longest that a datagram waits for a link's bandwidth.
const maxQueueing = time.Second

var broadcast = netip.AddrFrom4([4]byte{255, 255, 255, 255})

// A datagram is a UDP packet on its way, or in a socket's buffer.
type datagram struct {
	event
	path     *path
	sender   *udpSocket
	from, to netip.AddrPort
	bytes    []byte
	refused  bool // it is on its way back, as ICMP's "port unreachable"
}

// A datagramIO is the sock.DatagramIO of one loop.
type datagramIO struct {
	process  *process
	received []sock.Datagram
	lent     []*datagram // whose bytes those are
}

func (p *process) NewDatagramIO() sock.DatagramIO { return &datagramIO{process: p} }

func (c *datagramIO) Send(s *sock.DatagramSocket, batch []sock.Datagram) (int, error) {
	u, ok := c.process.file(s.FD).(*udpSocket)
	if !ok {
		return 0, os.NewSyscallError("sendmsg", syscall.EBADF)
	}
	for i := range batch {
		if err := u.send(&batch[i]); err != nil {
			return i, callError("sendmsg", err)
		}
	}
	return len(batch), nil
}

func (u *udpSocket) send(d *sock.Datagram) error {
	h, s, to := u.process.host, u.process.sim, cmp.Or(u.remote, d.Peer.AddrPort())
	if u.err != 0 {
		return takeErrno(&u.err)
	}
	if to.Addr().IsMulticast() || to.Addr() == broadcast {
		return errMulticast
	}
	if d.Local.IsValid() && !h.owns(d.Local.AddrPort().Addr()) {
		return syscall.EINVAL
	}
	ip, err := h.source(cmp.Or(d.Local.AddrPort().Addr(), u.addr.Addr()), to.Addr())
	if err != nil {
		return err
	}
	path, copies, fate := h.route(to.Addr()), 1, ""
	switch {
	case path.isDown() || s.chance(path.Loss) || path.busyUntil > s.after(maxQueueing):
		copies, fate = 0, ", which is lost"
	case s.chance(path.Duplicate):
		copies, fate = 2, ", which is duplicated"
	}
	if s.trace != nil {
		h.logf("%v send %d to %s%s", u, len(d.Bytes), s.describe(to), fate)
	}
	for range copies {
		g := takeSpare(&s.spareDatagrams)
		*g = datagram{path: path, sender: u, from: netip.AddrPortFrom(ip, u.addr.Port()), to: to, bytes: append(g.bytes[:0], d.Bytes...)}
		g.target = g
		s.schedule(&g.event, path.send(len(g.bytes)))
	}
	return nil
}

// fire is the datagram's arrival.
func (g *datagram) fire() {
	h, s := g.path.to, g.path.to.sim
	u := h.process.udpSockets.find(g.from, g.to)
	switch {
	case g.refused:
		if g.path.delivers() {
			h.logf("%v is refused by %s", g.sender, s.describe(g.to))
			g.sender.err = syscall.ECONNREFUSED
			notify(g.sender)
		}
	case !g.path.delivers() || h.silent[g.to.Port()]:
		g.logDrop("it cannot be reached")
	case u == nil || u.remote.IsValid() && u.remote != g.from:
		g.logDrop("nothing listens")
		if back := g.path.reverse(); g.sender.remote.IsValid() && !back.isDown() { // only a connected socket is told
			g.path, g.refused = back, true
			s.schedule(&g.event, back.send(0))
			return
		}
	case u.used > u.capacity:
		g.logDrop("the buffer is full")
	default:
		u.used += len(g.bytes) + datagramOverhead
		u.in.Push(g)
		notify(u)
		return
	}
	s.spareDatagrams = append(s.spareDatagrams, g)
}

func (g *datagram) logDrop(reason string) {
	if h := g.path.to; h.sim.trace != nil {
		h.logf("udp %d drops %d from %s: %s", g.to.Port(), len(g.bytes), h.sim.describe(g.from), reason)
	}
}

func (c *datagramIO) Receive(s *sock.DatagramSocket, limit, size int) ([]sock.Datagram, error) {
	h := c.process.host
	h.sim.spareDatagrams = append(h.sim.spareDatagrams, c.lent...)
	c.received, c.lent = c.received[:0], c.lent[:0]
	u, ok := c.process.file(s.FD).(*udpSocket)
	switch {
	case !ok:
		return nil, os.NewSyscallError("recvmsg", syscall.EBADF)
	case u.err != 0:
		return nil, os.NewSyscallError("recvmsg", takeErrno(&u.err))
	}
	for len(c.received) < limit {
		if u.in.Len() == 0 {
			return c.received, sock.ErrAgain
		}
		g := u.in.Pop()
		u.used -= len(g.bytes) + datagramOverhead
		d := sock.Datagram{Bytes: g.bytes[:min(len(g.bytes), size)], Truncated: len(g.bytes) > size}
		d.Peer = addrOf(g.from)
		if s.Wildcard {
			d.Local = addrOf(netip.AddrPortFrom(g.to.Addr(), 0))
		}
		if h.sim.trace != nil {
			h.logf("%v receive %d from %s", u, len(g.bytes), h.sim.describe(g.from))
		}
		c.received, c.lent = append(c.received, d), append(c.lent, g)
	}
	return c.received, nil
}
