package packet

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"strings"

	"example.com/eddy"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/sock"
)

// Dial returns a UDP socket that is connected to one peer: it receives from no other, and gets
// ICMP errors. Nothing is sent, and Dial never blocks. For a name or a Unix socket, use [DialContext].
func Dial(loop *eddy.Loop, peer netip.AddrPort, config Config) (*Socket, error) {
	loop.AssertOwner("Dial")
	return dialUDP(loop, peer, config)
}

func dialUDP(loop *eddy.Loop, peer netip.AddrPort, config Config) (*Socket, error) {
	if !peer.IsValid() || peer.Port() == 0 {
		return nil, &net.OpError{Op: "dial", Net: "udp", Err: errNoAddress}
	}
	return openNew(loop, "dial", "udp", peer.String(), config, sock.Calls.DialDatagrams)
}

// DialContext is like [Dial] for an address as [net.Dial] takes it, on the network "udp", "udp4",
// "udp6" or "unixgram". It never blocks: a name is looked up on another goroutine, and meanwhile the
// dial keeps the loop alive. Of a name's addresses it takes the first that this machine has a route to.
// That does not show that anything listens there.
//
// DialContext itself fails only for arguments that can never work. Otherwise done runs exactly once, from
// the loop, with the socket or with a [*net.OpError]. That wraps a [*net.DNSError], the system's error for
// the first address, the error of ctx, or [eddy.ErrClosed] if the loop closed first. After that, ctx no
// longer matters.
//
// A connected Unix socket loses nothing to a slow peer: its output waits. The file at
// [Config.LocalPath] is removed when it closes.
func DialContext(ctx context.Context, loop *eddy.Loop, network, address string, config Config, done func(*Socket, error)) error {
	loop.AssertOwner("DialContext")
	if done == nil {
		panic("packet: DialContext: the function must not be nil")
	}
	d := &dialer{ctx: ctx, loop: loop, shared: loopStates.Get(loop), network: network, address: address, config: config, done: done}
	if err := d.parse(); err != nil {
		return d.opError(err)
	}
	if d.shared.closed {
		return eddy.ErrClosed
	}
	d.begin()
	return nil
}

// A dialer is one call of DialContext.
type dialer struct {
	ctx              context.Context
	loop             *eddy.Loop
	shared           *loopState
	network, address string
	host, port       string // of a UDP address
	config           Config
	done             func(*Socket, error) // nil once it has been called

	release, cancelLookup func()
}

func (d *dialer) parse() (err error) {
	if _, err := d.config.withDefaults(); err != nil {
		return err
	}
	if _, err := d.config.setup(d.network); err != nil || d.network == "unixgram" {
		return err
	}
	d.host, d.port, err = net.SplitHostPort(d.address)
	switch { // no host means this machine
	case d.host == "" && d.network == "udp6":
		d.host = "::1"
	case d.host == "":
		d.host = "127.0.0.1"
	}
	return err
}

func (d *dialer) begin() {
	lookup, cancel := context.WithCancel(d.ctx)
	d.release, d.cancelLookup = d.loop.Hold(), cancel
	d.shared.dials.Add(d)
	deliver := func(peers []netip.AddrPort, err error) {
		// This fails only as the loop closes, which ends the dial.
		_ = d.loop.Remote().Deliver(func() { d.connect(peers, err) })
	}
	if d.network == "unixgram" {
		deliver(nil, nil)
		return
	}
	if peer, err := netip.ParseAddrPort(d.address); err == nil && d.allows(peer.Addr()) {
		deliver([]netip.AddrPort{peer}, nil)
		return
	}
	e := env.Of(d.loop)
	e.Go(func() { deliver(d.lookUp(lookup, cmp.Or[env.Resolver](e.Resolver, d.config.Resolver))) })
}

func (d *dialer) allows(ip netip.Addr) bool {
	return d.network == "udp" || ip.Unmap().Is4() == (d.network == "udp4")
}

// lookUp blocks.
func (d *dialer) lookUp(ctx context.Context, resolver env.Resolver) (peers []netip.AddrPort, err error) {
	port, err := resolver.LookupPort(ctx, d.network, d.port)
	if err != nil {
		return nil, err
	}
	ips, err := resolver.LookupNetIP(ctx, strings.Replace(d.network, "udp", "ip", 1), d.host)
	for _, ip := range ips {
		peers = append(peers, netip.AddrPortFrom(ip.Unmap(), uint16(port)))
	}
	return peers, err
}

func (d *dialer) connect(peers []netip.AddrPort, lookupErr error) {
	switch err := cmp.Or(d.ctx.Err(), lookupErr); {
	case d.done == nil:
	case err != nil:
		d.finish(nil, err)
	case d.network == "unixgram":
		d.finish(openNew(d.loop, "dial", d.network, d.address, d.config, sock.Calls.DialDatagrams))
	default:
		d.finish(d.dialFirst(peers))
	}
}

// dialFirst returns a socket for the first of the peers that it can connect to.
func (d *dialer) dialFirst(peers []netip.AddrPort) (*Socket, error) {
	var first error
	for _, peer := range peers {
		s, err := dialUDP(d.loop, peer, d.config)
		if err == nil {
			return s, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, cmp.Or(first, errNoAddress)
}

func (d *dialer) finish(s *Socket, err error) {
	d.cancelLookup()
	d.release()
	d.shared.dials.Delete(d)
	done := d.done
	d.done = nil
	eddy.MeterAs(d.loop, done)
	done(s, d.opError(err))
}

// opError makes err a *net.OpError, unless it is one or is nil.
func (d *dialer) opError(err error) error {
	if _, is := err.(*net.OpError); is || err == nil { //nolint:errorlint // a lookup's error may wrap one
		return err
	}
	return &net.OpError{Op: "dial", Net: d.network, Err: err}
}
