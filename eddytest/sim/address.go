package sim

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Linux's default range.
const (
	firstEphemeralPort = 32768
	lastEphemeralPort  = 60999
)

var loopbacks = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

func canonicalName(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

// A resolver knows the hosts' names, and answers at once.
type resolver struct{ byName map[string]*Host }

func (s *Sim) resolver() resolver { return resolver{s.byName} }

func (resolver) LookupPort(_ context.Context, network, service string) (int, error) {
	switch port, err := strconv.ParseUint(service, 10, 16); {
	case err == nil || service == "":
		return int(port), nil
	case service == "http":
		return 80, nil
	case service == "https":
		return 443, nil
	}
	return 0, &net.DNSError{Err: "unknown port", Name: network + "/" + service, IsNotFound: true}
}

func (r resolver) LookupNetIP(_ context.Context, network, name string) ([]netip.Addr, error) {
	var all []netip.Addr
	if ip, err := netip.ParseAddr(name); err == nil {
		all = []netip.Addr{ip.Unmap()}
	} else if h := r.byName[canonicalName(name)]; h != nil {
		all = h.config.Addrs
	} else if canonicalName(name) == "localhost" {
		all = loopbacks
	}
	found := slices.DeleteFunc(slices.Clone(all), func(ip netip.Addr) bool { return !inFamily(network, ip) })
	if len(found) == 0 {
		return nil, &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}
	}
	return found, nil
}

// inFamily takes a network such as "tcp", "udp4" or "ip6".
func inFamily(network string, ip netip.Addr) bool {
	if ip.Is4() {
		return !strings.HasSuffix(network, "6")
	}
	return !strings.HasSuffix(network, "4")
}

// describe gives an address by the name of its host.
func (s *Sim) describe(addr netip.AddrPort) string {
	if h := s.byAddr[addr.Addr()]; h != nil {
		return fmt.Sprintf("%s:%d", h, addr.Port())
	}
	return addr.String()
}

func (h *Host) owns(ip netip.Addr) bool { return ip.IsLoopback() || h.sim.byAddr[ip] == h }

// route returns the path to ip, or nil if no host has that address.
func (h *Host) route(ip netip.Addr) *path {
	if ip.IsLoopback() {
		return h.pathTo(h)
	}
	if to := h.sim.byAddr[ip]; to != nil {
		return h.pathTo(to)
	}
	return nil
}

// source returns the address to send to a peer from. That is bound, unless bound is none or unspecified.
func (h *Host) source(bound, peer netip.Addr) (netip.Addr, error) {
	own := h.config.Addrs
	if peer.IsLoopback() {
		own = loopbacks
	}
	if bound.IsValid() && !bound.IsUnspecified() {
		own = []netip.Addr{bound}
	}
	for _, ip := range own {
		if ip.Is4() == peer.Is4() && (!ip.IsLoopback() || h.owns(peer)) {
			return ip, nil
		}
	}
	return netip.Addr{}, syscall.ENETUNREACH
}

// ephemeralPort returns the next port that is free, or zero if none is.
func (h *Host) ephemeralPort(free func(port uint16) bool) uint16 {
	for range lastEphemeralPort - firstEphemeralPort + 1 {
		port := h.nextPort
		if h.nextPort++; port == lastEphemeralPort {
			h.nextPort = firstEphemeralPort
		}
		if free(port) {
			return port
		}
	}
	return 0
}

// A binding is the local addresses of a listener or a UDP socket.
type binding struct {
	addr      netip.AddrPort
	dual      bool // its address is "::", and it takes IPv4 too
	reusePort bool
}

func (b *binding) bound() *binding { return b }

func (b *binding) covers(ip netip.Addr) bool {
	own := b.addr.Addr()
	return own == ip || b.dual || own.IsUnspecified() && own.Is4() == ip.Is4()
}

// controlNetwork returns the name that a Control function is given, for "tcp" or "udp".
func (b *binding) controlNetwork(network string) string {
	if b.addr.Addr().Is4() {
		return network[:3] + "4"
	}
	return network[:3] + "6"
}

// parseBinding takes an address as net.Listen does.
func (h *Host) parseBinding(network, address string) (binding, error) {
	var name, service string
	var err error
	if address != "" {
		if name, service, err = net.SplitHostPort(address); err != nil {
			return binding{}, err
		}
	}
	r, ctx := h.sim.resolver(), context.Background()
	port, err := r.LookupPort(ctx, network, service)
	if err != nil {
		return binding{}, err
	}
	ip := netip.IPv6Unspecified()
	if name != "" {
		found, err := r.LookupNetIP(ctx, network, name)
		if err != nil {
			return binding{}, err
		}
		ip = found[max(slices.IndexFunc(found, netip.Addr.Is4), 0)]
	}
	switch {
	case ip.IsMulticast():
		return binding{}, errMulticast
	case !ip.IsUnspecified():
		return binding{addr: netip.AddrPortFrom(ip, uint16(port))}, nil
	case strings.HasSuffix(network, "4"):
		return binding{addr: netip.AddrPortFrom(netip.IPv4Unspecified(), uint16(port))}, nil
	}
	return binding{addr: netip.AddrPortFrom(netip.IPv6Unspecified(), uint16(port)), dual: !strings.HasSuffix(network, "6")}, nil
}

type boundSocket interface {
	comparable
	bound() *binding
}

// A portTable holds a host's listeners, or its UDP sockets.
type portTable[S boundSocket] map[uint16][]S

// bind adds a socket, and chooses its port if that is zero.
func (t portTable[S]) bind(h *Host, socket S) error {
	b := socket.bound()
	ip, port := b.addr.Addr(), b.addr.Port()
	if !ip.IsUnspecified() && !h.owns(ip) {
		return os.NewSyscallError("bind", syscall.EADDRNOTAVAIL)
	}
	if port == 0 {
		port = h.ephemeralPort(func(port uint16) bool { return len(t[port]) == 0 })
	}
	conflicts := func(s S) bool {
		other := s.bound()
		return (b.covers(other.addr.Addr()) || other.covers(ip)) && (!b.reusePort || !other.reusePort)
	}
	if port == 0 || slices.ContainsFunc(t[port], conflicts) {
		return os.NewSyscallError("bind", syscall.EADDRINUSE)
	}
	b.addr = netip.AddrPortFrom(ip, port)
	t[port] = append(t[port], socket)
	return nil
}

func (t portTable[S]) unbind(socket S) {
	port := socket.bound().addr.Port()
	t[port] = slices.DeleteFunc(t[port], func(s S) bool { return s == socket })
}

// find returns the socket for a packet, or the zero value. Of those that share a port, a peer always gets the same.
func (t portTable[S]) find(from, to netip.AddrPort) (socket S) {
	sockets := t[to.Port()]
	for i := range sockets {
		if s := sockets[(i+int(from.Port()))%len(sockets)]; s.bound().covers(to.Addr()) {
			return s
		}
	}
	return socket
}
