package sock

import (
	"fmt"
	"net"
	"net/netip"
	"syscall"
)

const (
	// MaxDatagram is more than any UDP datagram carries.
	MaxDatagram = 1<<16 - 1

	// MaxBatch is how many messages a DatagramIO moves at once.
	MaxBatch = 32
)

// ErrPeerFull says that a Unix socket cannot send until a peer has read more.
var ErrPeerFull = fmt.Errorf("too many datagrams are unread: %w", syscall.ENOBUFS)

// DatagramCalls is the part of [Calls] for datagram sockets.
type DatagramCalls interface {
	// These open a socket for a DatagramIO. The network is "udp", "udp4", "udp6" or "unixgram". Only
	// ListenDatagrams takes a host name. AdoptDatagrams duplicates the socket of c, which is a
	// *net.UDPConn or a *net.UnixConn.
	ListenDatagrams(network, address string, setup DatagramSetup) (DatagramSocket, error)
	DialDatagrams(network, address string, setup DatagramSetup) (DatagramSocket, error)
	AdoptDatagrams(c net.Conn) (DatagramSocket, error)
	NewDatagramIO() DatagramIO

	// StopCoalescing readies s for a reader that expects one datagram from each call. To do so it may
	// receive what is waiting, which it passes to keep as Receive would return it, but never with ErrAgain.
	StopCoalescing(s *DatagramSocket, keep func([]Datagram, error)) error

	SetReadBuffer(s *DatagramSocket, bytes int) error
	SetWriteBuffer(s *DatagramSocket, bytes int) error

	// These are for UDP. A nil interface is the system's choice, and the group is not a mapped address.
	SetMembership(s *DatagramSocket, ifi *net.Interface, group netip.Addr, member bool) error
	SetMulticastInterface(s *DatagramSocket, ifi *net.Interface) error
	SetMulticastHops(s *DatagramSocket, hops uint8) error
	SetMulticastLoopback(s *DatagramSocket, on bool) error
}

// A DatagramSocket is a non-blocking UDP or Unix datagram socket, with the properties that sending and
// receiving depend on. Its exported fields never change.
type DatagramSocket struct {
	FD                    int
	Local, Remote         netip.AddrPort
	LocalPath, RemotePath string // in place of those, for a Unix socket
	Unix                  bool
	IPv6                  bool // it uses IPv6 addresses, with IPv4 ones mapped into them
	Connected             bool
	Wildcard              bool // it is bound to every local address

	offload offload //nolint:unused,nolintlint // only Linux uses it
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
	Path      string // in place of the Route, on a Unix socket
	Truncated bool
}

// A DatagramIO sends and receives for any number of sockets. One goroutine at a time may use it.
type DatagramIO interface {
	// Receive returns datagrams, each cut to size bytes, at most MaxDatagram. There are more than limit
	// only if the system has coalesced some. They are valid until the next Receive. ErrAgain may come
	// with datagrams, and then says that there are no more.
	Receive(s *DatagramSocket, limit, size int) ([]Datagram, error)

	// Send sends the first n datagrams of batch, which holds between one and MaxBatch. An error is
	// about batch[n], which was not sent. On a connected socket it may instead be the ICMP error
	// for an earlier datagram. After ErrAgain the socket turns writable once there is room, and after
	// ErrPeerFull it does not.
	Send(s *DatagramSocket, batch []Datagram) (n int, err error)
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

func (c *portableIO) Receive(s *DatagramSocket, _, size int) ([]Datagram, error) {
	if c.memory == nil {
		c.memory = make([]byte, MaxDatagram+1)
	}
	// The extra byte reveals truncation, which the flags do not on every system.
	d := &c.received[0]
	*d = Datagram{}
	n, messages, err := receiveOne(s, c.memory[:size+1], c.control.receiveSpace(s), d)
	if err != nil {
		return nil, err
	}
	d.Bytes, d.Local, d.Truncated = c.memory[:min(n, size)], parseLocal(messages, &c.broadcasts), n > size
	return c.received[:], nil
}

func (c *portableIO) Send(s *DatagramSocket, batch []Datagram) (int, error) {
	for i := range batch {
		d := &batch[i]
		if err := c.to.send(s, d, c.control.sourceMessage(s, d.Local)); err != nil {
			return i, err
		}
	}
	return len(batch), nil
}
