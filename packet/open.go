package packet

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// Listen returns a socket that exchanges datagrams with any peer. The network is "udp", "udp4" or
// "udp6", and the address is as [net.ListenPacket] takes it: with no host, "udp" listens on IPv4 and
// IPv6, and "udp6" on IPv6 alone. On OpenBSD and DragonFly, "udp" is then IPv4 alone. Looking up a
// host name blocks the caller.
func Listen(loop *eddy.Loop, network, address string, config Config) (*Socket, error) {
	return open("Listen", loop, config, func(c sock.Calls) (sock.UDP, error) { return c.ListenUDP(network, address) })
}

// Dial returns a socket that is connected to one peer: it receives from no other, and gets
// ICMP errors. Nothing is sent, and Dial never blocks. To dial a name, pass [net.Dial] to
// [eddy.Submit], and [Adopt] the result.
func Dial(loop *eddy.Loop, peer netip.AddrPort, config Config) (*Socket, error) {
	if !peer.IsValid() || peer.Port() == 0 {
		return nil, &net.OpError{Op: "dial", Net: "udp", Err: errNoAddress}
	}
	return open("Dial", loop, config, func(c sock.Calls) (sock.UDP, error) { return c.DialUDP(peer) })
}

// Adopt takes over the socket of original, connected or not, and closes original. If it fails,
// original stays open.
//
// The socket keeps its unread datagrams, its multicast groups and its options, so use Adopt for
// multicast, larger buffers or a shared port. Only IP_RECVERR and UDP_GRO are turned off, and on
// macOS and the BSDs a buffer too small for the largest datagram is enlarged.
func Adopt(loop *eddy.Loop, original *net.UDPConn, config Config) (*Socket, error) {
	s, err := open("Adopt", loop, config, func(c sock.Calls) (sock.UDP, error) { return c.AdoptUDP(original) })
	if err == nil {
		_ = original.Close()
	}
	return s, err
}

func open(call string, loop *eddy.Loop, config Config, socket func(sock.Calls) (sock.UDP, error)) (*Socket, error) {
	loop.AssertOwner(call)
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	s := &Socket{shared: loopStates.Get(loop), config: config, handler: &noHandler}
	if s.shared.closed {
		return nil, eddy.ErrClosed
	}
	s.udp, err = socket(s.shared.calls)
	if err != nil {
		return nil, err
	}
	s.io.Init(loop, s.step)
	if err := s.io.Start(s.udp.FD, 0); err != nil {
		_ = s.shared.calls.Close(s.udp.FD)
		return nil, err
	}
	s.resetBudget()
	s.shared.sockets.Add(s)
	return s, nil
}

// Config holds a socket's limits. A field left zero takes its default, and the zero value is the
// right one for most programs.
type Config struct {
	// MaxSize is how many bytes of a datagram are received. A longer one is cut, and marked as
	// Truncated. By default every datagram fits.
	MaxSize int

	// MaxOutput is how much may wait to be sent, with each datagram counting 64 bytes more than its
	// length. Past it a write fails with ErrFull, though an empty queue takes any one datagram. The
	// default is 4 MiB.
	MaxOutput int

	// MaxRead and MaxWrite are how many datagrams move in one iteration of the loop. The defaults
	// are 64 and 256.
	MaxRead, MaxWrite int

	// CloseTimeout is how long Close waits while no output moves. The default is 30 s.
	CloseTimeout time.Duration
}

func (c Config) withDefaults() (Config, error) {
	if min(c.MaxSize, c.MaxOutput, c.MaxRead, c.MaxWrite) < 0 || c.CloseTimeout < 0 {
		return c, errors.New("packet: the fields of Config must not be negative")
	}
	c.MaxSize = min(cmp.Or(c.MaxSize, sock.MaxDatagram), sock.MaxDatagram)
	c.MaxOutput = cmp.Or(c.MaxOutput, 4<<20)
	c.MaxRead = cmp.Or(c.MaxRead, 64)
	c.MaxWrite = cmp.Or(c.MaxWrite, 256)
	c.CloseTimeout = cmp.Or(c.CloseTimeout, 30*time.Second)
	return c, nil
}
