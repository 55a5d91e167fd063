package stream_test

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func TestDialByNameReportsTheConnectsOutcome(t *testing.T) {
	r := newRig(t)
	addr := greeter(r, "tcp").Addr()
	config := stream.DialConfig{Resolver: streamtest.NameServer{Addresses: []string{"127.0.0.1"}}.Resolver(t)}
	e := beginDial(t.Context(), r, "tcp", "eddy.test.:"+portOf(addr), config)
	e.AwaitText("hello ")
	assert.Equal(t, "the peer", e.RemoteAddr().String(), addr.String())
	awaitDialError(t, beginDial(t.Context(), r, "tcp", "eddy.test.:"+portOf(deadAddress(r)), config), syscall.ECONNREFUSED)
}

func TestDialReachesIPv6(t *testing.T) {
	r := newRig(t)
	ln, err := stream.Listen(r.Loop, "tcp6", "[::1]:0", stream.ListenConfig{})
	if err != nil {
		t.Skipf("no IPv6: %v", err)
	}
	config := stream.DialConfig{Resolver: streamtest.NameServer{Addresses: []string{"127.0.0.1", "::1"}}.Resolver(t)}
	for _, host := range []string{"[::1]", "[::]", "", "eddy.test."} {
		e := beginDial(t.Context(), r, "tcp6", host+":"+portOf(ln.Addr()), config)
		e.Await("connected")
		assert.Equal(t, "the peer", e.RemoteAddr().String(), ln.Addr().String())
	}
}

func TestDialToTheUnspecifiedAddressGoesToLoopback(t *testing.T) {
	r := newRig(t)
	addr := greeter(r, "tcp").Addr()
	config := stream.DialConfig{Resolver: streamtest.NameServer{Addresses: []string{"0.0.0.0"}}.Resolver(t)}
	for _, host := range []string{"0.0.0.0", "[::ffff:0.0.0.0]", "[::]", "eddy.test."} {
		e := beginDial(t.Context(), r, "tcp", host+":"+portOf(addr), config)
		e.Await("connected")
		assert.Equal(t, "the peer for "+host, e.RemoteAddr().String(), addr.String())
	}
}

func TestFailedLookupIsADNSError(t *testing.T) {
	r := newRig(t)
	e := beginDial(t.Context(), r, "tcp", "eddy.test.:1", stream.DialConfig{Resolver: streamtest.NameServer{}.Resolver(t)})
	e.Await("closed")
	if dns, ok := errors.AsType[*net.DNSError](e.Err); !ok || !dns.IsNotFound {
		t.Errorf("got error %v, want that the name was not found", e.Err)
	}
}

func TestSlowLookupBlocksNothingAndCanBeEnded(t *testing.T) {
	r := newRig(t)
	config := stream.DialConfig{Resolver: streamtest.NameServer{Silent: true}.Resolver(t)}
	ctx, cancel := context.WithCancel(t.Context())
	cancelled := beginDial(ctx, r, "tcp", "cancelled.test.:1", config)
	closed := beginDial(t.Context(), r, "tcp", "closed.test.:1", config)
	abandoned := beginDial(t.Context(), r, "tcp", "abandoned.test.:1", config)
	config.Timeout = 10 * time.Millisecond
	awaitDialError(t, beginDial(t.Context(), r, "tcp", "late.test.:1", config), os.ErrDeadlineExceeded)
	beginDial(t.Context(), r, "tcp", greeter(r, "tcp").Addr().String(), stream.DialConfig{}).AwaitText("hello ")

	cancel()
	awaitDialError(t, cancelled, context.Canceled)
	closed.Close()
	closed.AwaitClosed(nil)
	assert.OK(t, r.Close())
	assert.Equal(t, "the events", abandoned.Events(), "closed")
}

func TestClosingCancelsTheLookup(t *testing.T) {
	r := newRig(t)
	asked := make(chan context.Context, 100)
	resolver := &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		asked <- ctx
		<-ctx.Done()
		return nil, ctx.Err()
	}}
	e := beginDial(t.Context(), r, "tcp4", "eddy.test.:1", stream.DialConfig{Resolver: resolver})
	lookup := <-asked
	e.Close()
	e.AwaitClosed(nil)
	<-lookup.Done()
	assert.ErrorIs(t, lookup.Err(), context.Canceled)
}

func TestAddressFamiliesTakeTurns(t *testing.T) {
	resolver := streamtest.NameServer{Addresses: []string{"127.0.0.1", "127.0.0.2", "127.0.0.3", "::1"}}.Resolver(t)
	found, err := stream.LookUp(t.Context(), resolver, "eddy.test.")
	if err != nil || len(found) != 4 || found[0].Addr().Is4() == found[1].Addr().Is4() {
		t.Errorf("got %v and error %v", found, err)
	}
}
