//go:build eddydebug

package faulttest

import (
	"errors"
	"net"
	"os"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// newRealRig is for what a simulation lacks: adopted descriptors, and the fallbacks of package net.
func newRealRig(t *testing.T) faultyRig { return newFaultyRig(streamtest.NewFastRig(t, eddy.Config{})) }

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
	r := newRealRig(t)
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
	r := newRealRig(t)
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
	r := newRealRig(t)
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
