package stream_test

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"example.com/eddy/internal/streamtest"
	"example.com/eddy/stream"
)

func beginDial(ctx context.Context, r *streamtest.Rig, network, address string, config stream.DialConfig) *streamtest.End {
	r.T.Helper()
	s, err := stream.Dial(ctx, r.Loop, network, address, config)
	must(r.T, err)
	return r.Watch(s)
}

// greeter returns a listener that says hello and then echoes.
func greeter(r *streamtest.Rig, network string) *stream.Listener {
	ln := listen(r, network, stream.ListenConfig{})
	ln.Serve(func(s *stream.Stream) {
		r.Watch(s).Echo()
		s.WriteString("hello ")
	})
	return ln
}

func portOf(addr net.Addr) string { return strconv.Itoa(addr.(*net.TCPAddr).Port) }

// deadAddress returns one that refuses connections: the port of a connected socket.
func deadAddress(r *streamtest.Rig) net.Addr {
	return dialNet(r.T, listen(r, "tcp", stream.ListenConfig{}).Addr()).LocalAddr()
}

// awaitDialError checks that the dial's one outcome is an error that matches want.
func awaitDialError(t *testing.T, e *streamtest.End, want error) {
	t.Helper()
	e.AwaitClosed(want)
	equal(t, "the events", e.Events(), "closed")
	if op, ok := errors.AsType[*net.OpError](e.Err); !ok || op.Op != "dial" {
		t.Errorf("%v is not the error of a dial", e.Err)
	}
}

// A nameServer answers every question with its addresses. With none, the name does not exist.
type nameServer struct {
	addresses []string
	silent    bool
}

// resolver starts the server on the loopback address.
func (n nameServer) resolver(t *testing.T) *net.Resolver {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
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

func TestDialConnectsAndThenSendsWhatWaited(t *testing.T) {
	for _, network := range []string{"tcp", "unix"} {
		t.Run(network, func(t *testing.T) {
			r := newRig(t)
			addr := greeter(r, network).Addr().String()
			ctx, cancel := context.WithCancel(t.Context())
			e := beginDial(ctx, r, network, addr, stream.DialConfig{})
			e.WriteString("early")
			equal(t, "the events inside the call", e.Events(), "")
			e.Await("connected")
			cancel()
			e.AwaitText("hello early")
			r.Settle()
			equal(t, "the first event", e.Events()[:len("connected")], "connected")
			equal(t, "the connections", e.Count("connected")-e.Count("closed"), 1)
			equal(t, "the peer", e.RemoteAddr().String(), addr)
			equal(t, "whether the dial left nothing behind", e.IsPlain(), true)
		})
	}
}

func TestUnusedFeaturesLeaveAStreamPlain(t *testing.T) {
	e, _ := acceptNet(newRig(t), stream.Config{})
	e.SetTimeouts(stream.Timeouts{})
	e.RemoveRate(bothDirections)
	e.SetRateGroup(nil)
	equal(t, "whether it is plain", e.IsPlain(), true)
}

func TestCloseWhileConnectingStillSends(t *testing.T) {
	r := newRig(t)
	ln := listen(r, "tcp", stream.ListenConfig{})
	var server *streamtest.End
	ln.Serve(func(s *stream.Stream) {
		server = r.Watch(s)
		server.OnEOF = s.Close
	})
	e := beginDial(t.Context(), r, "tcp", ":"+portOf(ln.Addr()), stream.DialConfig{})
	e.WriteString("fire and forget")
	e.Close()
	e.AwaitClosed(nil)
	server.AwaitClosed(nil)
	server.AwaitText("fire and forget")
}

func TestRefusedDialReportsTheUnsentBytes(t *testing.T) {
	r := newRig(t)
	e := beginDial(t.Context(), r, "tcp", deadAddress(r).String(), stream.DialConfig{})
	e.WriteString("lost")
	awaitDialError(t, e, syscall.ECONNREFUSED)
	equal(t, "the unsent bytes", e.Unsent(), 4)
}

func TestDialThatFailsAtOnceTellsAFilterWhy(t *testing.T) {
	r := newRig(t)
	ln := listen(r, "unix", stream.ListenConfig{})
	must(t, ln.Close())
	s, err := stream.Dial(t.Context(), r.Loop, "unix", ln.Addr().String(), stream.DialConfig{})
	must(t, err)
	s, err = stream.Stack(s, transparent())
	must(t, err)
	e := r.Watch(s)
	e.Await("closed")
	awaitDialError(t, e, e.Err)
}

func TestDialRefusesWhatCanNeverWork(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		network, address string
		config           stream.DialConfig
	}{
		{network: "udp", address: "127.0.0.1:1"},
		{network: "tcp", address: "127.0.0.1"},
		{network: "tcp", address: "127.0.0.1:65536"},
		{network: "tcp4", address: "[::1]:1"},
		{network: "tcp6", address: "127.0.0.1:http"},
		{"tcp", "127.0.0.1:1", stream.DialConfig{Timeout: -1}},
		{"tcp", "127.0.0.1:1", stream.DialConfig{Stream: stream.Config{MaxRead: -1}}},
	} {
		if _, err := stream.Dial(t.Context(), r.Loop, c.network, c.address, c.config); err == nil {
			t.Errorf("%+v was accepted", c)
		}
	}
	must(t, r.Run(t.Context())) // nothing keeps the loop alive
}

func TestCancelledDialNeverConnects(t *testing.T) {
	r := newRig(t)
	addr := greeter(r, "tcp").Addr().String()
	for _, begun := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		e := beginDial(ctx, r, "tcp", addr, stream.DialConfig{})
		if begun {
			must(t, r.RunNoWait())
		}
		cancel()
		awaitDialError(t, e, context.Canceled)
		awaitDialError(t, beginDial(ctx, r, "tcp", addr, stream.DialConfig{}), context.Canceled)
	}
}

func TestDialByNameReportsTheConnectsOutcome(t *testing.T) {
	r := newRig(t)
	addr := greeter(r, "tcp").Addr()
	config := stream.DialConfig{Resolver: nameServer{addresses: []string{"127.0.0.1"}}.resolver(t)}
	e := beginDial(t.Context(), r, "tcp", "eddy.test.:"+portOf(addr), config)
	e.AwaitText("hello ")
	equal(t, "the peer", e.RemoteAddr().String(), addr.String())
	awaitDialError(t, beginDial(t.Context(), r, "tcp", "eddy.test.:"+portOf(deadAddress(r)), config), syscall.ECONNREFUSED)
}

func TestDialReachesIPv6(t *testing.T) {
	r := newRig(t)
	ln, err := stream.Listen(r.Loop, "tcp6", "[::1]:0", stream.ListenConfig{})
	if err != nil {
		t.Skipf("no IPv6: %v", err)
	}
	config := stream.DialConfig{Resolver: nameServer{addresses: []string{"127.0.0.1", "::1"}}.resolver(t)}
	for _, host := range []string{"[::1]", "", "eddy.test."} {
		e := beginDial(t.Context(), r, "tcp6", host+":"+portOf(ln.Addr()), config)
		e.Await("connected")
		equal(t, "the peer", e.RemoteAddr().String(), ln.Addr().String())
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
	must(t, r.Close())
	equal(t, "the events", abandoned.Events(), "closed")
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
	wantError(t, lookup.Err(), context.Canceled)
}

func TestManyDialsAreCancelledAmidCollections(t *testing.T) {
	r := newRig(t)
	for range 10 {
		ln := listen(r, "tcp", stream.ListenConfig{Backlog: 1})
		ctx, cancel := context.WithCancel(t.Context())
		open := 0
		handler := &stream.Handler{
			Connected: func(s *stream.Stream) { s.Abort(nil) },
			Closed:    func(*stream.Stream, error) { open-- },
		}
		for i := range 200 {
			s, err := stream.Dial(ctx, r.Loop, "tcp", ln.Addr().String(), stream.DialConfig{})
			must(t, err)
			s.SetHandler(handler)
			if open++; i%2 == 0 {
				r.After(0, s.Close)
			}
			if i%10 == 0 {
				must(t, r.RunNoWait())
			}
		}
		runtime.GC()
		cancel()
		runtime.GC()
		r.Until("every outcome", func() bool { return open == 0 })
		must(t, ln.Close())
	}
	must(t, r.Run(t.Context())) // nothing keeps the loop alive
}

func TestAddressFamiliesTakeTurns(t *testing.T) {
	resolver := nameServer{addresses: []string{"127.0.0.1", "127.0.0.2", "127.0.0.3", "::1"}}.resolver(t)
	found, err := stream.LookUp(t.Context(), resolver, "eddy.test.")
	if err != nil || len(found) != 4 || found[0].Addr().Is4() == found[1].Addr().Is4() {
		t.Errorf("got %v and error %v", found, err)
	}
}
