package sock

import (
	"net"
	"net/netip"
)

const (
	// MaxDatagram is more than any UDP datagram carries.
	MaxDatagram = 1<<16 - 1

	// MaxBatch is how many datagrams a Carrier moves at once.
	MaxBatch = 32
)

// A UDP is a non-blocking UDP socket, with what the calls on it must know.
type UDP struct {
	FD        int
	IPv6      bool // its addresses are IPv6 ones, among which those of IPv4 are mapped
	Connected bool
	Wildcard  bool // it is bound to every local address
}

// OpenUDP returns a descriptor of its own for the socket of c, set up for a Carrier.
func OpenUDP(c *net.UDPConn) (UDP, error) {
	fd, err := Duplicate(c)
	if err != nil {
		return UDP{}, err
	}
	local := c.LocalAddr().(*net.UDPAddr).AddrPort().Addr()
	u := UDP{FD: fd, IPv6: local.Is6(), Connected: c.RemoteAddr() != nil, Wildcard: local.Unmap().IsUnspecified()}
	err = SetBlocking(fd, false)
	if err == nil && u.Wildcard {
		err = u.askForLocal()
	}
	if err != nil {
		_ = Close(fd)
		return UDP{}, err
	}
	u.tune()
	return u, nil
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

// A Carrier moves the datagrams of any number of sockets, for one goroutine at a time.
type Carrier interface {
	// Receive returns up to limit datagrams, at most MaxBatch, each cut to size bytes, at most
	// MaxDatagram. They are valid until the next Receive. ErrAgain may come with datagrams, and
	// then says that there are no more.
	Receive(u *UDP, limit, size int) ([]Datagram, error)

	// Send sends the first n of batch, which holds between one and MaxBatch. An error is about the
	// next, which was not sent; on a connected socket it may be the answer to an earlier one.
	Send(u *UDP, batch []Datagram) (n int, err error)
}

// NewPlainCarrier returns the Carrier that every system has, which makes a call for each datagram.
func NewPlainCarrier() Carrier { return new(plainCarrier) }

type plainCarrier struct {
	control    controlBuffer
	to         destination
	broadcasts broadcasts
	received   [1]Datagram
	memory     []byte
}

func (c *plainCarrier) Receive(u *UDP, _, size int) ([]Datagram, error) {
	if c.memory == nil {
		c.memory = make([]byte, MaxDatagram+1)
	}
	// The extra byte reveals truncation, which the flags do not on every system.
	n, peer, messages, err := receiveOne(u, c.memory[:size+1], c.control.room(u))
	if err != nil {
		return nil, err
	}
	c.received[0] = Datagram{c.memory[:min(n, size)], Route{peer, parseLocal(messages, &c.broadcasts)}, n > size}
	return c.received[:], nil
}

func (c *plainCarrier) Send(u *UDP, batch []Datagram) (int, error) {
	for i := range batch {
		d := &batch[i]
		if err := c.to.send(u, d.Bytes, d.Peer, c.control.from(u, d.Local)); err != nil {
			return i, err
		}
	}
	return len(batch), nil
}

func (a Addr) is4() bool { return netip.AddrFrom16(a.ip).Is4In6() }

func addrOf4(ip []byte, port uint16) Addr {
	return Addr{ip: netip.AddrFrom4([4]byte(ip)).As16(), port: port, valid: true}
}
