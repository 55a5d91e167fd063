package packet

import (
	"fmt"
	"net"
	"net/netip"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// Listen returns a socket that exchanges datagrams with any peer. The network is "udp", "udp4" or
// "udp6", and the address is as [net.ListenPacket] takes it: with no host, "udp" listens on IPv4 and
// IPv6, and "udp6" on IPv6 alone. On OpenBSD and DragonFly, "udp" is then IPv4 alone. Looking up a
// host name blocks the caller.
func Listen(loop *eddy.Loop, network, address string, config Config) (*Socket, error) {
	loop.AssertOwner("Listen")
	local, err := net.ResolveUDPAddr(network, address)
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: network, Err: err}
	}
	conn, err := net.ListenUDP(network, local)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return Adopt(loop, conn, config)
}

// Dial returns a socket that is connected to one peer: it hears no other, and learns of errors
// from the network. Nothing is sent, and Dial never blocks. To dial a name, pass [net.Dial] to
// [eddy.Submit], and [Adopt] the result.
func Dial(loop *eddy.Loop, peer netip.AddrPort, config Config) (*Socket, error) {
	loop.AssertOwner("Dial")
	if !peer.IsValid() || peer.Port() == 0 {
		return nil, &net.OpError{Op: "dial", Net: "udp", Err: errNoAddress}
	}
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(peer))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return Adopt(loop, conn, config)
}

// Adopt takes over the socket of original, connected or not, and closes original. If it fails,
// original stays open.
//
// The socket keeps its unread datagrams, its groups and its options, so this is the way to
// multicast, larger buffers and a shared port. Only IP_RECVERR and UDP_GRO are turned off, and on
// macOS and the BSDs a buffer too small for the largest datagram is enlarged.
func Adopt(loop *eddy.Loop, original *net.UDPConn, config Config) (*Socket, error) {
	loop.AssertOwner("Adopt")
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	s := &Socket{hub: hubs.Get(loop), config: config, handler: &noHandler}
	if s.hub.closed {
		return nil, eddy.ErrClosed
	}
	if s.udp, err = sock.OpenUDP(original); err != nil {
		return nil, fmt.Errorf("packet: %w", err)
	}
	s.io.Init(loop, s.step)
	if err := s.io.Start(s.udp.FD, 0); err != nil {
		_ = sock.Close(s.udp.FD)
		return nil, err
	}
	s.local, s.remote = addrPortOf(original.LocalAddr()), addrPortOf(original.RemoteAddr())
	s.renewAllowance()
	s.hub.add(s)
	_ = original.Close()
	return s, nil
}

// addrPortOf spells an address as a received Peer does, so that the two can be compared.
func addrPortOf(addr net.Addr) netip.AddrPort {
	udp, _ := addr.(*net.UDPAddr)
	plain, _ := sock.AddrOf(udp.AddrPort()) // fails only if the interface has just gone
	return plain.AddrPort()
}
