package stream_test

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
)

// A nameServer answers every question with its addresses. With none, the name does not exist.
type nameServer struct {
	addresses []string
	silent    bool
}

// resolver starts the server on the loopback address.
func (n nameServer) resolver(t *testing.T) *net.Resolver {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	assert.OK(t, err)
	t.Cleanup(func() { conn.Close() })
	ctx := t.Context()
	go func() {
		for query := make([]byte, 1500); ctx.Err() == nil; {
			if size, from, err := conn.ReadFrom(query); err == nil && !n.silent {
				_, _ = conn.WriteTo(n.answer(query[:size]), from)
			}
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		client, err := net.Dial("udp", conn.LocalAddr().String())
		if err == nil {
			context.AfterFunc(ctx, func() { client.Close() }) // the resolver would wait out its timeout
		}
		return client, err
	}}
}

// answer follows RFC 1035, section 4.1.
func (n nameServer) answer(query []byte) []byte {
	const header, typeA, noSuchName = 12, 1, 3
	end := header
	for query[end] != 0 {
		end += 1 + int(query[end])
	}
	kind := query[end+2]
	reply := append([]byte{query[0], query[1], 0x85, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, query[header:end+5]...)
	if len(n.addresses) == 0 {
		reply[3] |= noSuchName
	}
	for _, text := range n.addresses {
		if ip := netip.MustParseAddr(text); ip.Is4() == (kind == typeA) {
			reply[7]++
			reply = append(append(reply, 0xc0, header, 0, kind, 0, 1, 0, 0, 0, 60, 0, byte(ip.BitLen()/8)), ip.AsSlice()...)
		}
	}
	return reply
}

func TestDialByNameReportsTheConnectsOutcome(t *testing.T) {
	r := newRig(t)
	addr := greeter(r, "tcp").Addr()
	config := stream.DialConfig{Resolver: nameServer{addresses: []string{"127.0.0.1"}}.resolver(t)}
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
	config := stream.DialConfig{Resolver: nameServer{addresses: []string{"127.0.0.1", "::1"}}.resolver(t)}
	for _, host := range []string{"[::1]", "[::]", "", "eddy.test."} {
		e := beginDial(t.Context(), r, "tcp6", host+":"+portOf(ln.Addr()), config)
		e.Await("connected")
		assert.Equal(t, "the peer", e.RemoteAddr().String(), ln.Addr().String())
	}
}

func TestDialToTheUnspecifiedAddressGoesToLoopback(t *testing.T) {
	r := newRig(t)
	addr := greeter(r, "tcp").Addr()
	config := stream.DialConfig{Resolver: nameServer{addresses: []string{"0.0.0.0"}}.resolver(t)}
	for _, host := range []string{"0.0.0.0", "[::ffff:0.0.0.0]", "[::]", "eddy.test."} {
		e := beginDial(t.Context(), r, "tcp", host+":"+portOf(addr), config)
		e.Await("connected")
		assert.Equal(t, "the peer for "+host, e.RemoteAddr().String(), addr.String())
	}
}

func TestFailedLookupIsADNSError(t *testing.T) {
	r := newRig(t)
	e := beginDial(t.Context(), r, "tcp", "eddy.test.:1", stream.DialConfig{Resolver: nameServer{}.resolver(t)})
	e.Await("closed")
	if dns, ok := errors.AsType[*net.DNSError](e.Err); !ok || !dns.IsNotFound {
		t.Errorf("got error %v, want that the name was not found", e.Err)
	}
}

func TestSlowLookupBlocksNothingAndCanBeEnded(t *testing.T) {
	r := newRig(t)
	config := stream.DialConfig{Resolver: nameServer{silent: true}.resolver(t)}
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
	resolver := nameServer{addresses: []string{"127.0.0.1", "127.0.0.2", "127.0.0.3", "::1"}}.resolver(t)
	found, err := stream.LookUp(t.Context(), resolver, "eddy.test.")
	if err != nil || len(found) != 4 || found[0].Addr().Is4() == found[1].Addr().Is4() {
		t.Errorf("got %v and error %v", found, err)
	}
}
