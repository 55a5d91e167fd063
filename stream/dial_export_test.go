package stream

import (
	"context"
	"net"
	"net/netip"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// Untried returns how many addresses the stream's dial has yet to try.
func (s *Stream) Untried() int { return len(s.link().(*dialer).untried) }

// OutcomeOfAttempt returns what a dial would make of a TCP socket.
func OutcomeOfAttempt(loop *eddy.Loop, fd int) error {
	var a attempt
	a.peer, _ = sock.AddrOf(sock.RemoteAddr(fd).(*net.TCPAddr).AddrPort())
	a.Init(loop, func(eddy.Events) {})
	if err := a.Start(fd, eddy.Write); err != nil {
		return err
	}
	defer a.Stop()
	_, err := a.outcome()
	return err
}

// LookUp returns the addresses that a dial would try, in order.
func LookUp(ctx context.Context, resolver *net.Resolver, host string) ([]netip.AddrPort, error) {
	return target{network: "tcp", host: host, port: "1"}.lookUp(ctx, resolver)
}
