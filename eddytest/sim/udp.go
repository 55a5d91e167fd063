package sim

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"

	"example.com/eddy/internal/env"
	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/queue"
	"example.com/eddy/internal/sock"
)

const (
	defaultReadBuffer = 208 << 10 // Linux's rmem_default
	datagramOverhead  = 768       // about what Linux charges to the buffer for each, besides its bytes
)

var (
	errMulticast = env.NotSimulated("multicast and broadcast")
	errUnixgram  = env.NotSimulated("a Unix datagram socket")
)

// A udpSocket can always be written to.
type udpSocket struct {
	descriptor
	binding
	remote         netip.AddrPort // if it is connected
	in             queue.FIFO[*datagram]
	used, capacity int           // of its read buffer
	err            syscall.Errno // until it is reported
}

func (u *udpSocket) String() string { return fmt.Sprint("udp ", u.addr.Port()) }

func (u *udpSocket) ready() poller.Events {
	switch {
	case u.err != 0:
		return poller.Broken
	case u.in.Len() > 0:
		return poller.Read | poller.Write
	}
	return poller.Write
}

func (u *udpSocket) close() { u.process.udpSockets.unbind(u) }

func (p *process) ListenDatagrams(network, address string, setup sock.DatagramSetup) (s sock.DatagramSocket, err error) {
	u := new(udpSocket)
	if network == "unixgram" {
		err = errUnixgram
	} else if u.binding, err = p.host.parseBinding(network, address); err == nil {
		s, err = p.openUDP(u, u.addr, setup)
	}
	return s, opError("listen", network, err)
}

func (p *process) DialDatagrams(network, address string, setup sock.DatagramSetup) (s sock.DatagramSocket, err error) {
	u := new(udpSocket)
	if network == "unixgram" {
		err = errUnixgram
	} else if err = u.chooseAddrs(p.host, address, setup.Local); err == nil {
		s, err = p.openUDP(u, u.remote, setup)
	}
	return s, opError("dial", network, err)
}

func opError(op, network string, err error) error {
	if err == nil {
		return nil
	}
	return &net.OpError{Op: op, Net: network, Err: err}
}

func (u *udpSocket) chooseAddrs(h *Host, address string, local net.Addr) error {
	remote, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	u.remote = netip.AddrPortFrom(remote.Addr().Unmap(), remote.Port())
	bound, _ := local.(*net.UDPAddr)
	ip, err := h.source(bound.AddrPort().Addr().Unmap(), u.remote.Addr())
	u.addr = netip.AddrPortFrom(ip, bound.AddrPort().Port())
	return os.NewSyscallError("connect", err)
}

// openUDP takes the address that a Control function is told.
func (p *process) openUDP(u *udpSocket, address netip.AddrPort, setup sock.DatagramSetup) (sock.DatagramSocket, error) {
	u.reusePort, u.capacity = setup.ReusePort, defaultReadBuffer
	fd, err := p.openWith(u, func(fd int) error {
		if setup.Control == nil {
			return nil
		}
		return sock.CallControl(setup.Control, u.controlNetwork("udp"), address.String(), fd)
	}, func() error { return p.udpSockets.bind(p.host, u) })
	if err != nil {
		return sock.DatagramSocket{}, err
	}
	p.host.logf("%v open", u)
	ip := u.addr.Addr()
	return sock.DatagramSocket{FD: fd, Local: u.addr, Remote: u.remote, IPv6: ip.Is6(), Connected: u.remote.IsValid(), Wildcard: ip.IsUnspecified()}, nil
}

func (p *process) SetReadBuffer(s *sock.DatagramSocket, bytes int) error {
	if u, ok := p.file(s.FD).(*udpSocket); ok {
		u.capacity = 2 * min(bytes, 1<<29) // Linux doubles it, for the overhead
	}
	return nil
}

func (*process) SetWriteBuffer(*sock.DatagramSocket, int) error { return nil }

func (*process) StopCoalescing(*sock.DatagramSocket, func([]sock.Datagram, error)) error { return nil }

func (*process) AdoptDatagrams(net.Conn) (sock.DatagramSocket, error) {
	return sock.DatagramSocket{}, errAdopted
}

func (*process) SetMembership(*sock.DatagramSocket, *net.Interface, netip.Addr, bool) error {
	return errMulticast
}

func (*process) SetMulticastInterface(*sock.DatagramSocket, *net.Interface) error {
	return errMulticast
}
func (*process) SetMulticastHops(*sock.DatagramSocket, uint8) error    { return errMulticast }
func (*process) SetMulticastLoopback(*sock.DatagramSocket, bool) error { return errMulticast }
