package stream

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
)

// A target is where a dial goes. It is a [net.Addr], for the sake of error messages.
type target struct {
	network, address string
	host, port       string           // if they must be looked up
	literal          []netip.AddrPort // if not
}

func (t target) Network() string { return t.network }
func (t target) String() string  { return t.address }

func parseTarget(network, address string) (target, error) {
	t := target{network: network, address: address}
	switch network {
	case "unix":
		return t, nil
	case "tcp", "tcp4", "tcp6":
	default:
		return t, net.UnknownNetworkError(network)
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return t, err
	}
	if host == "" { // this machine
		if host = "127.0.0.1"; network == "tcp6" {
			host = "::1"
		}
	}
	ip, ipErr := netip.ParseAddr(host)
	number, portErr := strconv.ParseUint(port, 10, 16)
	switch {
	case errors.Is(portErr, strconv.ErrRange):
		return t, &net.AddrError{Err: "invalid port", Addr: port}
	case ipErr == nil && (network == "tcp4" && !ip.Unmap().Is4() || network == "tcp6" && ip.Unmap().Is4()):
		return t, &net.AddrError{Err: "not an address for " + network, Addr: host}
	case ipErr != nil || portErr != nil:
		t.host, t.port = host, port
	default:
		t.literal = []netip.AddrPort{netip.AddrPortFrom(ip, uint16(number))}
	}
	return t, nil
}

// lookUp blocks. It returns the addresses in the resolver's order, except that IPv4 and IPv6 take
// turns, so that a broken family costs one delay.
func (t target) lookUp(ctx context.Context, resolver *net.Resolver) ([]netip.AddrPort, error) {
	port, err := resolver.LookupPort(ctx, t.network, t.port)
	if err != nil {
		return nil, err
	}
	ips, err := resolver.LookupNetIP(ctx, "ip"+t.network[len("tcp"):], t.host)
	if err != nil {
		return nil, err
	}
	var found []netip.AddrPort
	for i := 0; len(ips) > 0; {
		ip := ips[i].Unmap()
		found = append(found, netip.AddrPortFrom(ip, uint16(port)))
		ips = slices.Delete(ips, i, i+1)
		i = max(slices.IndexFunc(ips, func(next netip.Addr) bool { return next.Unmap().Is4() != ip.Is4() }), 0)
	}
	return found, nil
}
