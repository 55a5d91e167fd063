package stream_test

import (
	"context"
	"net"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// fullListener returns one whose backlog is full. Linux lets one more wait than was asked for, and
// then ignores new clients.
func fullListener(r *streamtest.Rig, network, address string) *stream.Listener {
	ln, err := stream.Listen(r.Loop, network, address, stream.ListenConfig{Backlog: 1})
	assert.OK(r.T, err)
	dialNet(r.T, ln.Addr())
	dialNet(r.T, ln.Addr())
	return ln
}

func TestDialToAFullBacklogTimesOutOnce(t *testing.T) {
	for _, network := range []string{"tcp", "unix"} {
		r := newStillRig(t, streamtest.TCP)
		addr := fullListener(r.Rig, network, streamtest.Address(t, network)).Addr().String()
		var e *streamtest.End
		r.After(0, func() { e = beginDial(t.Context(), r.Rig, network, addr, stream.DialConfig{}) })
		r.rest()
		e.SetTimeouts(stream.Timeouts{Read: time.Second, Write: time.Second, Idle: time.Second})
		e.WriteString("these clocks begin later")
		r.pass(30*time.Second - 1)
		assert.Equal(t, "the events", e.Events(), "")
		r.pass(1)
		assert.Equal(t, "the events", e.Events(), "closed")
		r.pass(time.Hour)
		awaitDialError(t, e, os.ErrDeadlineExceeded)

		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		awaitDialError(t, beginDial(ctx, r.Rig, network, addr, stream.DialConfig{}), context.DeadlineExceeded)
		cancel()
	}
}

func TestUnixDialWaitsForRoomInTheBacklog(t *testing.T) {
	r := newStillRig(t, streamtest.Unix)
	ln := fullListener(r.Rig, "unix", streamtest.Address(t, "unix"))
	e := beginDial(t.Context(), r.Rig, "unix", ln.Addr().String(), stream.DialConfig{})
	r.pass(time.Second)
	ln.Serve(func(*stream.Stream) {})
	r.pass(time.Second)
	e.Await("connected")
}

func TestUnixDialsEnterASmallBacklogPromptlyAndInOrder(t *testing.T) {
	const dials = 200
	r := newStillRig(t, streamtest.Unix)
	ln, err := stream.Listen(r.Loop, "unix", streamtest.Address(t, "unix"), stream.ListenConfig{Backlog: 5})
	assert.OK(t, err)
	accepted := serveCounting(ln, ln.Pause)
	var order []int
	dial := func(i int) {
		s, err := stream.Dial(t.Context(), r.Loop, "unix", ln.Addr().String(), stream.DialConfig{})
		assert.OK(t, err)
		s.SetHandler(&stream.Handler{Connected: func(*stream.Stream) { order = append(order, i) }})
	}
	for i := range dials / 2 {
		dial(i)
	}
	for ms := 0; len(*accepted) < dials; ms++ {
		if ms == 1000 {
			t.Fatalf("%d were accepted in a second", len(*accepted))
		}
		ln.Resume()
		r.rest()
		if ms < dials/2 {
			dial(dials/2 + ms) // just as there is room
		}
		r.pass(time.Millisecond)
	}
	if len(order) != dials || !slices.IsSorted(order) {
		t.Errorf("the dials connected in the order %v", order)
	}
}

func TestUnixDialsThatWaitEndEachInItsOwnWay(t *testing.T) {
	r := newStillRig(t, streamtest.Unix)
	ln := fullListener(r.Rig, "unix", streamtest.Address(t, "unix"))
	dial := func(timeout time.Duration) *streamtest.End {
		return beginDial(t.Context(), r.Rig, "unix", ln.Addr().String(), stream.DialConfig{Timeout: timeout})
	}
	late, aborted := dial(time.Second), dial(0)
	var rest []*streamtest.End
	for range 100 {
		rest = append(rest, dial(0))
	}
	r.pass(time.Second)
	awaitDialError(t, late, os.ErrDeadlineExceeded)
	aborted.Abort(nil)
	assert.OK(t, ln.Close())
	r.pass(time.Second)
	for _, e := range rest {
		awaitDialError(t, e, syscall.ENOENT)
	}
}

func TestDialPassesOverRefusingAndDeadAddresses(t *testing.T) {
	r := newStillRig(t, streamtest.TCP)
	port := portOf(fullListener(r.Rig, "tcp", "127.0.0.3:0").Addr())
	alive, err := stream.Listen(r.Loop, "tcp", "127.0.0.4:"+port, stream.ListenConfig{})
	assert.OK(t, err)
	resolver := streamtest.NameServer{Addresses: []string{"127.0.0.2", "127.0.0.3", "127.0.0.4"}}.Resolver(t)
	e := beginDial(t.Context(), r.Rig, "tcp", "eddy.test.:"+port, stream.DialConfig{Resolver: resolver})
	r.Until("the attempt at the dead address", func() bool { return e.Untried() == 1 })
	r.pass(250*time.Millisecond - 1)
	assert.Equal(t, "the events", e.Events(), "")
	r.pass(1)
	e.Await("connected")
	assert.Equal(t, "the peer", e.RemoteAddr().String(), alive.Addr().String())
}

func TestDialKeepsTheWordsOfAPeerThatResetsAtOnce(t *testing.T) {
	r := newRig(t)
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	assert.OK(t, err)
	defer ln.Close()
	e := beginDial(t.Context(), r, "tcp", ln.Addr().String(), stream.DialConfig{})
	assert.OK(t, r.RunNoWait())
	peer, err := ln.Accept()
	assert.OK(t, err)
	_, err = peer.Write([]byte("too busy"))
	assert.OK(t, err)
	assert.OK(t, peer.(*net.TCPConn).SetLinger(0))
	assert.OK(t, peer.Close())
	e.AwaitClosed(syscall.ECONNRESET)
	e.AwaitText("too busy")
	assert.Equal(t, "the events", e.Events(), "connected data closed")
}

func TestSocketThatMeetsItselfIsRefused(t *testing.T) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	assert.OK(t, err)
	assert.OK(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	defer syscall.Close(fd)
	self, err := syscall.Getsockname(fd)
	assert.OK(t, err)
	assert.OK(t, syscall.Connect(fd, self))
	assert.ErrorIs(t, stream.OutcomeOfAttempt(newRig(t).Loop, fd), syscall.ECONNREFUSED)
}
