package sock

import (
	"net"
	"net/netip"
)

const (
	// MaxDatagram is more than any UDP datagram carries.
	MaxDatagram = 1<<16 - 1

	// MaxBatch is how many datagrams a DatagramIO moves at once.
	MaxBatch = 32
)

// DatagramCalls is the part of [Calls] for datagram sockets.
type DatagramCalls interface {
	// These open a socket for a DatagramIO. ListenUDP takes an address as net.ListenPacket does, and
	// AdoptUDP duplicates the socket of c.
	ListenUDP(network, address string) (UDP, error)
	DialUDP(peer netip.AddrPort) (UDP, error)
	AdoptUDP(c *net.UDPConn) (UDP, error)
	NewDatagramIO() DatagramIO
}

// A UDP is a non-blocking UDP socket, with the properties that sending and receiving depend on.
type UDP struct {
	FD            int
	Local, Remote netip.AddrPort
	IPv6          bool // it uses IPv6 addresses, with IPv4 ones mapped into them
	Connected     bool
	Wildcard      bool // it is bound to every local address
}

func (*system) ListenUDP(network, address string) (UDP, error) {
	local, err := net.ResolveUDPAddr(network, address)
	if err != nil {
		return UDP{}, &net.OpError{Op: "listen", Net: network, Err: err}
	}
	return takeUDP(net.ListenUDP(network, local))
}

func (*system) DialUDP(peer netip.AddrPort) (UDP, error) {
	return takeUDP(net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(peer)))
}

func takeUDP(c *net.UDPConn, err error) (UDP, error) {
	if err != nil {
		return UDP{}, err
	}
	defer c.Close()
	return OS.AdoptUDP(c)
}

func (*system) AdoptUDP(c *net.UDPConn) (UDP, error) {
	fd, err := OS.Duplicate(c)
	if err != nil {
		return UDP{}, err
	}
	local := c.LocalAddr().(*net.UDPAddr).AddrPort().Addr()
	u := UDP{FD: fd, IPv6: local.Is6(), Connected: c.RemoteAddr() != nil, Wildcard: local.Unmap().IsUnspecified()}
	u.Local, u.Remote = addrPortOf(c.LocalAddr()), addrPortOf(c.RemoteAddr())
	err = OS.SetBlocking(fd, false)
	if err == nil && u.Wildcard {
		err = u.enableLocalAddr()
	}
	if err != nil {
		_ = OS.Close(fd)
		return UDP{}, err
	}
	u.configure()
	return u, nil
}

// addrPortOf normalises an address as in a received datagram, so that the two can be compared.
func addrPortOf(addr net.Addr) netip.AddrPort {
	udp, _ := addr.(*net.UDPAddr)
	plain, _ := AddrOf(udp.AddrPort()) // fails only if the interface has just gone
	return plain.AddrPort()
}

// A Route is the two ends of a datagram.
type Route struct {
	Peer  Addr // not used for sending on a connected socket
	Local Addr // without a port; valid only on a wildcard socket, and there not always
}

// A Datagram is one message, on its way in or out.
type Datagram struct {
	Bytes []byte
	Route
	Truncated bool
}

// A DatagramIO sends and receives for any number of sockets. One goroutine at a time may use it.
type DatagramIO interface {
	// Receive returns up to limit datagrams, at most MaxBatch, each cut to size bytes, at most
	// MaxDatagram. They are valid until the next Receive. ErrAgain may come with datagrams, and
	// then says that there are no more.
	Receive(u *UDP, limit, size int) ([]Datagram, error)

	// Send sends the first n datagrams of batch, which holds between one and MaxBatch. An error is
	// about batch[n], which was not sent. On a connected socket it may instead be the ICMP error
	// for an earlier datagram.
	Send(u *UDP, batch []Datagram) (n int, err error)
}

// NewPortableIO returns the DatagramIO that works everywhere. It makes a system call per datagram.
func NewPortableIO() DatagramIO { return new(portableIO) }

type portableIO struct {
	control    controlBuffer
	to         sendAddr
	broadcasts broadcastCache
	received   [1]Datagram
	memory     []byte
}

func (c *portableIO) Receive(u *UDP, _, size int) ([]Datagram, error) {
	if c.memory == nil {
		c.memory = make([]byte, MaxDatagram+1)
	}
	// The extra byte reveals truncation, which the flags do not on every system.
	n, peer, messages, err := receiveOne(u, c.memory[:size+1], c.control.receiveSpace(u))
	if err != nil {
		return nil, err
	}
	c.received[0] = Datagram{c.memory[:min(n, size)], Route{peer, parseLocal(messages, &c.broadcasts)}, n > size}
	return c.received[:], nil
}

func (c *portableIO) Send(u *UDP, batch []Datagram) (int, error) {
	for i := range batch {
		d := &batch[i]
		if err := c.to.send(u, d.Bytes, d.Peer, c.control.sourceMessage(u, d.Local)); err != nil {
			return i, err
		}
	}
	return len(batch), nil
}
