package packet

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"example.com/eddy/internal/sock"
)

// Config holds a socket's settings. A field left zero takes its default, and the zero value is the
// right one for most programs.
type Config struct {
	// MaxSize is how many bytes of a datagram are received. A longer one is cut, and marked as
	// Truncated. The default and the maximum is 65,535, which every UDP datagram fits.
	MaxSize int

	// MaxOutput is how much may wait to be sent, with each datagram counting 64 bytes more than its
	// length and that of its Peer.Path. Past it a write fails with ErrFull, though an empty queue takes
	// any one datagram. The default is 4 MiB.
	MaxOutput int

	// MaxRead and MaxWrite are how many datagrams move in one iteration of the loop. The defaults
	// are 64 and 256.
	MaxRead, MaxWrite int

	// CloseTimeout is how long Close waits while no output moves. The default is 30 s.
	CloseTimeout time.Duration

	// The rest is for opening a socket, and has no effect on one that is adopted.

	// ReusePort lets several UDP sockets share a port, if all ask for it. The system gives each sender's
	// datagrams to one of them, so a server can listen on every loop of a group. When a socket opens or
	// closes, senders may move to another. It needs Linux, FreeBSD or DragonFly.
	ReusePort bool

	// Control runs before the socket is bound or connected, as that of [net.ListenConfig] does, and its
	// error is returned. It is a pointer so that Config stays comparable: write new(f).
	Control *func(network, address string, c syscall.RawConn) error

	// LocalAddr is the address to dial from. The system chooses whichever of its parts is zero.
	LocalAddr netip.AddrPort

	// LocalPath is the name to dial a Unix socket from. Without one, the peer cannot answer.
	LocalPath string

	// Resolver looks up names for DialContext. The default is [net.DefaultResolver].
	Resolver *net.Resolver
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

// setup returns how to open a socket on the network, or why that cannot work.
func (c *Config) setup(network string) (setup sock.DatagramSetup, err error) {
	switch network {
	case "udp", "udp4", "udp6":
		if c.LocalPath != "" {
			return setup, fmt.Errorf("packet: Config.LocalPath is for Unix sockets: %w", errors.ErrUnsupported)
		}
		if c.LocalAddr != (netip.AddrPort{}) {
			setup.Local = net.UDPAddrFromAddrPort(c.LocalAddr)
		}
	case "unixgram":
		if c.ReusePort || c.LocalAddr != (netip.AddrPort{}) {
			return setup, fmt.Errorf("packet: Config.ReusePort and LocalAddr are for UDP: %w", errors.ErrUnsupported)
		}
		if c.LocalPath != "" {
			setup.Local = &net.UnixAddr{Name: c.LocalPath, Net: network}
		}
	default:
		return setup, net.UnknownNetworkError(network)
	}
	setup.ReusePort = c.ReusePort
	if c.Control != nil {
		setup.Control = *c.Control
	}
	return setup, nil
}
