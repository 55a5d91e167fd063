//go:build eddydebug && linux

package faulttest

import (
	"errors"
	"net"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/eddy"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// A faultyRig has a loop whose socket calls can be made to fail.
type faultyRig struct {
	*streamtest.Rig
	calls *faultyCalls
}

// newFaultyRig takes the clock and the poller of its environment from e.
func newFaultyRig(t *testing.T, e *env.Env) faultyRig {
	r := faultyRig{streamtest.NewFastRig(t, eddy.Config{}), &faultyCalls{Calls: sock.OS}}
	r.answerEvery("", 0)
	e.Sockets = r.calls
	assert.OK(t, env.Attach(r.Loop, e))
	return r
}

func virtualTime() *env.Env { return env.NewVirtualClock(int64(time.Second), time.Time{}).Env() }

// answerEvery gives every call of one kind the same answer from now on, and counts them. With no errno
// they are made as usual, as all other calls are.
func (r faultyRig) answerEvery(kind call, errno syscall.Errno) (count *int) {
	count = new(int)
	r.calls.inject = func(c call, _, n int) (int, syscall.Errno) {
		if c != kind {
			return n, 0
		}
		*count++
		return n, errno
	}
	return count
}

// acceptsFrom checks that ln takes a client at each of the hosts.
func acceptsFrom(r faultyRig, ln *stream.Listener, hosts ...string) {
	accepted := 0
	ln.Serve(func(*stream.Stream) { accepted++ })
	for i, host := range hosts {
		client, err := net.Dial("tcp", net.JoinHostPort(host, strconv.Itoa(ln.Addr().(*net.TCPAddr).Port)))
		if err != nil {
			r.T.Fatal(err)
		}
		r.T.Cleanup(func() { client.Close() })
		r.Until("the client", func() bool { return accepted > i })
	}
}

// Linux 5.15 refuses these options on a multipath socket, which is what package net listens on.
func TestListenerBearsWithRefusedTuningButNotWithARefusedSetting(t *testing.T) {
	r := newFaultyRig(t, new(env.Env))
	r.answerEvery(callSetOption, unix.EOPNOTSUPP)
	adopted, err := stream.AdoptListener(r.Loop, assert.Must(net.Listen("tcp", "127.0.0.1:0")), stream.ListenConfig{})
	if err != nil {
		t.Fatal(err)
	}
	acceptsFrom(r, adopted, "127.0.0.1")
	acceptsFrom(r, assert.Must(stream.Listen(r.Loop, "tcp", "127.0.0.1:0", stream.ListenConfig{})), "127.0.0.1")
	if _, err := stream.Listen(r.Loop, "tcp", "127.0.0.1:0", stream.ListenConfig{ReusePort: true}); !errors.Is(err, unix.EOPNOTSUPP) {
		t.Errorf("got error %v for a refused ReusePort", err)
	}
}

func TestListenerWithNoHostTakesBothFamiliesWithoutDualStackSockets(t *testing.T) {
	r := newFaultyRig(t, new(env.Env))
	taken, err := net.Listen("tcp6", "[::1]:0")
	if err != nil {
		t.Skipf("no IPv6 loopback: %v", err)
	}
	defer taken.Close()
	r.answerEvery(callDualStack, unix.EINVAL)
	ln := assert.Must(stream.Listen(r.Loop, "tcp", ":0", stream.ListenConfig{}))
	acceptsFrom(r, ln, "::1", "::1", "127.0.0.1", "127.0.0.1", "::1")
	r.Settle()

	address := ":" + strconv.Itoa(taken.Addr().(*net.TCPAddr).Port)
	if _, err := stream.Listen(r.Loop, "tcp", address, stream.ListenConfig{}); !errors.Is(err, unix.EADDRINUSE) {
		t.Errorf("got error %v for a port that is taken on IPv6", err)
	}
}

func TestClosingAdoptedPipesLooksAtNoOthers(t *testing.T) {
	const pipes = 100
	r := newFaultyRig(t, new(env.Env))
	looks := r.answerEvery(callInspect, 0)
	var streams []*stream.Stream
	for range pipes {
		var ends [2]int
		if err := unix.Pipe(ends[:]); err != nil {
			t.Fatal(err)
		}
		for _, fd := range ends {
			streams = append(streams, assert.Must(stream.Adopt(r.Loop, os.NewFile(uintptr(fd), "pipe"), stream.Config{})))
		}
	}
	for _, s := range streams {
		s.Abort(nil)
	}
	if *looks > len(streams) {
		t.Errorf("%d looks at %d descriptors", *looks, len(streams))
	}
}

func TestDialsThatWaitForAUnixBacklogCostLinearWork(t *testing.T) {
	const dials = 2000
	r := newFaultyRig(t, virtualTime())
	loop, start, connects := r.Loop, r.Clock(), r.answerEvery(callConnect, 0)
	ln := assert.Must(stream.Listen(loop, "unix", streamtest.Address(t, "unix"), stream.ListenConfig{Backlog: 5}))
	connected := 0
	handler := &stream.Handler{Connected: func(s *stream.Stream) {
		connected++
		s.Abort(nil)
	}}
	for range dials {
		assert.Must(stream.Dial(t.Context(), loop, "unix", ln.Addr().String(), stream.DialConfig{})).SetHandler(handler)
	}
	r.Until("a while with no accepts", func() bool { return r.Clock().Sub(start) >= 5*time.Second })
	if *connects > 200 {
		t.Fatalf("%d connects while nothing was accepted", *connects)
	}
	ln.Serve(func(s *stream.Stream) { s.Abort(nil) })
	r.Until("the dials", func() bool { return connected == dials })
	if *connects > 2*dials {
		t.Errorf("%d connects for %d dials", *connects, dials)
	}
}
