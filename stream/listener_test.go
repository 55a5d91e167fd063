package stream_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// serveCounting accepts into a list.
func serveCounting(ln *stream.Listener, then func()) *[]*stream.Stream {
	accepted := new([]*stream.Stream)
	ln.Serve(func(s *stream.Stream) {
		if *accepted = append(*accepted, s); then != nil {
			then()
		}
	})
	return accepted
}

func awaitAccepts(r *streamtest.Rig, accepted *[]*stream.Stream, n int) {
	r.T.Helper()
	r.Until("accepts", func() bool { return len(*accepted) >= n })
	r.Settle()
	assert.Equal(r.T, "the accepts", len(*accepted), n)
}

func needIPv6Loopback(t *testing.T) {
	ln, err := net.Listen("tcp6", "[::1]:0")
	if err != nil {
		t.Skipf("no IPv6 loopback: %v", err)
	}
	ln.Close()
}

func TestAcceptedStreamKnowsItsAddresses(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			if address[0] == '[' {
				needIPv6Loopback(t)
			}
			r := newRig(t)
			ln, err := stream.Listen(r.Loop, "tcp", address, stream.ListenConfig{})
			assert.OK(t, err)
			accepted := serveCounting(ln, nil)
			peer := dialNet(t, ln.Addr())
			awaitAccepts(r, accepted, 1)
			s := (*accepted)[0]
			assert.Equal(t, "the local address", s.LocalAddr().String(), ln.Addr().String())
			s.Abort(nil)
			assert.Equal(t, "the remote address", s.RemoteAddr().String(), peer.LocalAddr().String())
		})
	}
}

func TestAcceptsOfOneIterationAreCapped(t *testing.T) {
	for limit, want := range map[int]int{0: 64, 3: 3} {
		r := newRig(t)
		ln := listen(r, "tcp", stream.ListenConfig{MaxAccepts: limit})
		for range 70 {
			dialNet(t, ln.Addr())
		}
		r.Settle()
		accepted := serveCounting(ln, nil)
		assert.OK(t, r.RunOnce(t.Context()))
		assert.Equal(t, "the accepts of one iteration", len(*accepted), want)
		awaitAccepts(r, accepted, 70)
	}
}

func TestAcceptCallbackCanEndTheBatch(t *testing.T) {
	for _, stop := range []func(*stream.Listener){
		(*stream.Listener).Pause,
		func(ln *stream.Listener) { ln.Serve(nil) },
		func(ln *stream.Listener) { assert.OK(t, ln.Close()) },
	} {
		r := newRig(t)
		ln := listen(r, "tcp", stream.ListenConfig{})
		for range 3 {
			dialNet(t, ln.Addr())
		}
		awaitAccepts(r, serveCounting(ln, func() { stop(ln) }), 1)
	}
}

func TestIdleListenerLetsClientsWaitAndTheLoopEnd(t *testing.T) {
	r := newRig(t)
	ln := listen(r, "tcp", stream.ListenConfig{})
	dialNet(t, ln.Addr())
	assert.OK(t, r.Run(t.Context()))
	ln.Pause()
	accepted := serveCounting(ln, nil)
	assert.OK(t, r.Run(t.Context()))
	assert.Equal(t, "the accepts while paused", len(*accepted), 0)
	ln.Resume()
	awaitAccepts(r, accepted, 1)
}

func TestClosedListenerLeavesItsStreamsOpen(t *testing.T) {
	r := newRig(t)
	ln := listen(r, "tcp", stream.ListenConfig{Stream: stream.Config{MaxInput: 123}})
	accepted := serveCounting(ln, nil)
	peer := dialNet(t, ln.Addr())
	awaitAccepts(r, accepted, 1)
	assert.OK(t, ln.Close())
	assert.OK(t, ln.Close())
	ln.Resume()
	_, err := ln.File()
	assert.ErrorIs(t, err, net.ErrClosed)

	e := r.Watch((*accepted)[0])
	assert.Equal(t, "MaxInput", e.Config().MaxInput, 123)
	fmt.Fprint(peer, "still here")
	e.AwaitText("still here")
}

func TestUnixSocketFileGoesWithItsListener(t *testing.T) {
	r := newRig(t)
	closed, left := listen(r, "unix", stream.ListenConfig{}), listen(r, "unix", stream.ListenConfig{})
	_, err := stream.Listen(r.Loop, "unix", left.Addr().String(), stream.ListenConfig{})
	assert.Equal(t, "whether a second listener on the path failed", err != nil, true)
	dialNet(t, left.Addr())

	assert.OK(t, closed.Close())
	_, err = os.Lstat(closed.Addr().String())
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.OK(t, r.Close())
	_, err = os.Lstat(left.Addr().String())
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestListenSaysWhatIsWrongAndLeaksNothing(t *testing.T) {
	r := newRig(t)
	busy := listen(r, "tcp", stream.ListenConfig{}).Addr().String()
	_, inUse := net.Listen("tcp", busy)
	for _, c := range []struct {
		network, address string
		config           stream.ListenConfig
		want             string
	}{
		{"tcp", busy, stream.ListenConfig{}, inUse.Error()},
		{"udp", "127.0.0.1:0", stream.ListenConfig{}, "unknown network"},
		{"tcp6", "127.0.0.1:0", stream.ListenConfig{}, "no suitable address"},
		{"tcp4", "[::1]:0", stream.ListenConfig{}, "no suitable address"},
		{"tcp", "127.0.0.1", stream.ListenConfig{}, "missing port"},
		{"tcp", "127.0.0.1:65536", stream.ListenConfig{}, "invalid port"},
		{"tcp", busy, stream.ListenConfig{Backlog: -1}, "negative"},
		{"tcp", busy, stream.ListenConfig{Stream: stream.Config{MaxRead: -1}}, "negative"},
	} {
		if _, err := stream.Listen(r.Loop, c.network, c.address, c.config); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s %s: got error %v, want %q", c.network, c.address, err, c.want)
		}
	}
	assert.OK(t, r.Close())
	_, err := stream.Listen(r.Loop, "tcp", "127.0.0.1:0", stream.ListenConfig{})
	assert.ErrorIs(t, err, eddy.ErrClosed)
}

func TestUnixListenerRefusesTheOptionsOfTCP(t *testing.T) {
	r := newRig(t)
	for _, config := range []stream.ListenConfig{{ReusePort: true}, {NoReuseAddr: true}, {DeferAccept: 1}} {
		_, err := stream.Listen(r.Loop, "unix", streamtest.Address(t, "unix"), config)
		assert.ErrorIs(t, err, errors.ErrUnsupported)
	}
}

func TestListenersShareAPortIfAllAsk(t *testing.T) {
	r, config := newRig(t), stream.ListenConfig{ReusePort: true}
	first, err := stream.Listen(r.Loop, "tcp", "127.0.0.1:0", config)
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	assert.OK(t, err)
	_, err = stream.Listen(r.Loop, "tcp", first.Addr().String(), stream.ListenConfig{})
	assert.Equal(t, "whether one that did not ask failed", err != nil, true)
	second, err := stream.Listen(r.Loop, "tcp", first.Addr().String(), config)
	assert.OK(t, err)
	assert.OK(t, first.Close())
	dialNet(t, second.Addr())
	awaitAccepts(r, serveCounting(second, nil), 1)
}

func TestAdoptedListenerKeepsItsBacklog(t *testing.T) {
	for _, keep := range []bool{false, true} {
		r := newRig(t)
		original, err := net.Listen("tcp", "127.0.0.1:0")
		assert.OK(t, err)
		dialNet(t, original.Addr())
		ln, err := stream.AdoptListener(r.Loop, original, stream.ListenConfig{KeepOriginal: keep})
		assert.OK(t, err)
		assert.Equal(t, "whether the original was open", original.Close() == nil, keep)
		dialNet(t, ln.Addr())
		awaitAccepts(r, serveCounting(ln, nil), 2)
	}
}

func TestListenerThatCannotBeAdoptedStaysOpen(t *testing.T) {
	r := newRig(t)
	original, err := net.Listen("tcp", "127.0.0.1:0")
	assert.OK(t, err)
	_, err = stream.AdoptListener(r.Loop, struct{ net.Listener }{original}, stream.ListenConfig{})
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	assert.OK(t, original.Close())
	_, err = stream.AdoptListener(r.Loop, original, stream.ListenConfig{})
	assert.ErrorIs(t, err, net.ErrClosed)
}

func TestListenerDropsAClientWhoseAcceptPanics(t *testing.T) {
	r := newFastRig(t, eddy.Config{OnPanic: func(*eddy.PanicError) {}})
	ln := listen(r, "tcp", stream.ListenConfig{})
	accepted := serveCounting(ln, func() { panic("in accept") })
	dialNet(t, ln.Addr())
	awaitAccepts(r, accepted, 1)
	_, err := (*accepted)[0].Write(nil)
	assert.ErrorIs(t, err, net.ErrClosed)
}
