package stream_test

import (
	"crypto/rand"
	"fmt"
	"net"
	"syscall"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
)

func TestBacklogBoundsTheClientsThatWait(t *testing.T) {
	ln := listen(newRig(t), "unix", stream.ListenConfig{Backlog: 2})
	for range 3 { // Linux admits one more
		dialNet(t, ln.Addr())
	}
	_, err := net.Dial("unix", ln.Addr().String())
	assert.ErrorIs(t, err, syscall.EAGAIN)
}

func TestDeferredAcceptWaitsForTheFirstBytes(t *testing.T) {
	r := newRig(t)
	ln := listen(r, "tcp", stream.ListenConfig{DeferAccept: time.Minute})
	accepted := serveCounting(ln, nil)
	peer := dialNet(t, ln.Addr())
	awaitAccepts(r, accepted, 0)
	fmt.Fprint(peer, "x")
	awaitAccepts(r, accepted, 1)
}

func TestListenerWithNoHostTakesBothFamiliesUnlessItIsForIPv6(t *testing.T) {
	needIPv6Loopback(t)
	for network, alone := range map[string]bool{"tcp": false, "tcp6": true} {
		ln, err := stream.Listen(newRig(t).Loop, network, ":0", stream.ListenConfig{})
		assert.OK(t, err)
		f, err := ln.File()
		assert.OK(t, err)
		onDescriptor(t, f, func(fd int) {
			assert.Equal(t, "IPV6_V6ONLY for "+network, isOptionOn(t, fd, syscall.IPPROTO_IPV6, syscall.IPV6_V6ONLY), alone)
		})
		assert.OK(t, f.Close())
	}
}

func TestListenerWithAnAbstractNameRemovesNoFile(t *testing.T) {
	t.Chdir(t.TempDir())
	r, name := newRig(t), "@eddy-"+rand.Text()
	_, err := stream.Listen(r.Loop, "unix", "./"+name, stream.ListenConfig{})
	assert.OK(t, err)
	abstract, err := stream.Listen(r.Loop, "unix", name, stream.ListenConfig{})
	assert.OK(t, err)
	assert.OK(t, abstract.Close())
	assert.Equal(t, "whether the file is left", exists(name), true)
}
