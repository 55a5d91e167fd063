package stream

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"

	"example.com/eddy/internal/env"
)

// A dialAddr is where a dial goes. It is a [net.Addr], for the sake of error messages.
type dialAddr struct {
	network, address string
	host, port       string           // if they must be looked up
	literal          []netip.AddrPort // if not
	local            netip.AddrPort
}

func (a dialAddr) Network() string { return a.network }
func (a dialAddr) String() string  { return a.address }

func parseDialAddr(network, address string, local netip.AddrPort) (dialAddr, error) {
	a := dialAddr{network: network, address: address, local: local}
	switch network {
	case "unix":
		if local != (netip.AddrPort{}) {
			return a, fmt.Errorf("DialConfig.LocalAddr is for TCP: %w", errors.ErrUnsupported)
		}
		return a, nil
	case "tcp", "tcp4", "tcp6":
	default:
		return a, net.UnknownNetworkError(network)
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return a, err
	}
	if host == "" { // this machine
		host = "127.0.0.1"
		if network == "tcp6" {
			host = "::1"
		}
	}
	ip, ipErr := netip.ParseAddr(host)
	number, portErr := strconv.ParseUint(port, 10, 16)
	switch {
	case errors.Is(portErr, strconv.ErrRange):
		return a, &net.AddrError{Err: "invalid port", Addr: port}
	case ipErr == nil && (network == "tcp4" && !ip.Unmap().Is4() || network == "tcp6" && ip.Unmap().Is4()):
		return a, &net.AddrError{Err: "not an address for " + network, Addr: host}
	case ipErr != nil || portErr != nil:
		a.host, a.port = host, port
	default:
		a.literal, err = a.addresses([]netip.Addr{ip}, uint16(number))
	}
	return a, err
}

// lookUp blocks.
func (a dialAddr) lookUp(ctx context.Context, resolver env.Resolver) ([]netip.AddrPort, error) {
	port, err := resolver.LookupPort(ctx, a.network, a.port)
	if err != nil {
		return nil, err
	}
	ips, err := resolver.LookupNetIP(ctx, "ip"+a.network[len("tcp"):], a.host)
	if err != nil {
		return nil, err
	}
	return a.addresses(ips, uint16(port))
}

// addresses returns what to try, in the order of ips, except that IPv4 and IPv6 take turns, so that a
// broken family costs one delay.
func (a dialAddr) addresses(ips []netip.Addr, port uint16) (found []netip.AddrPort, err error) {
	var families [2][]netip.AddrPort // that of the first address, and the other
	for _, ip := range ips {
		for _, ip := range a.reachable(ip.Unmap()) {
			if local := a.localFor(ip).Addr(); local.IsValid() && local.Is4() != ip.Is4() {
				continue
			}
			family := 0
			if len(families[0]) > 0 && families[0][0].Addr().Is4() != ip.Is4() {
				family = 1
			}
			families[family] = append(families[family], netip.AddrPortFrom(ip, port))
		}
	}
	for i := range max(len(families[0]), len(families[1])) {
		for _, family := range families {
			if i < len(family) {
				found = append(found, family[i])
			}
		}
	}
	if len(found) == 0 {
		return nil, &net.AddrError{Err: "no address in the family of DialConfig.LocalAddr", Addr: a.address}
	}
	return found, nil
}

// localFor returns the address to bind to for dialing peer, or the zero value for none.
func (a dialAddr) localFor(peer netip.Addr) netip.AddrPort {
	ip, port := a.local.Addr().Unmap(), a.local.Port()
	switch {
	case ip.IsValid() && !ip.IsUnspecified():
	case port == 0:
		return netip.AddrPort{}
	case peer.Is4():
		ip = netip.IPv4Unspecified()
	default:
		ip = netip.IPv6Unspecified()
	}
	return netip.AddrPortFrom(ip, port)
}

// reachable replaces an unspecified address, which Windows and OpenBSD refuse to dial, by loopback.
// A listener on "::" usually takes IPv4 too, and the machine may have no "::1".
func (a dialAddr) reachable(ip netip.Addr) []netip.Addr {
	loopback4 := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	switch {
	case !ip.IsUnspecified():
		return []netip.Addr{ip}
	case ip.Is4():
		return []netip.Addr{loopback4}
	case a.network == "tcp6":
		return []netip.Addr{netip.IPv6Loopback()}
	}
	return []netip.Addr{netip.IPv6Loopback(), loopback4}
}
