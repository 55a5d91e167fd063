package main

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// inProcess returns a server on loop and a client of it, for what cannot be seen from outside.
func inProcess(t *testing.T, loop *eddy.Loop) (*server, *streamtest.Rig, *streamtest.End) {
	srv, rig := newServer(loop), streamtest.NewRig(t, loop)
	a, b := streamtest.Pair.Connect(t, loop, stream.Config{})
	srv.accept(b)
	return srv, rig, rig.Watch(a)
}

func TestTimersRemoveKeysThatNobodyAsksFor(t *testing.T) {
	loop, clock := eddytest.NewVirtualLoop(t, eddy.Config{})
	srv, rig, c := inProcess(t, loop)
	c.WriteString("SET counter 1 PX 1500\nINCR counter\nSET later v PX 1\nSET later v EX 2\n" +
		"SET kept v PX 1\nSET kept v\nSET reborn v PX 1\nDEL reborn\nINCR reborn\n")
	c.AwaitText(okay + ":2\r\n" + strings.Repeat(okay, 5) + ":1\r\n:1\r\n")
	for _, want := range []struct {
		at   time.Duration
		keys string
	}{{1500 * time.Millisecond, "kept later reborn"}, {2 * time.Second, "kept reborn"}} {
		before := len(srv.keys)
		rig.Until("a key to expire", func() bool { return len(srv.keys) < before })
		if keys := strings.Join(slices.Sorted(maps.Keys(srv.keys)), " "); keys != want.keys || clock.Elapsed() != want.at {
			t.Fatalf("at %v the keys are %q, want %v", clock.Elapsed(), keys, want)
		}
	}
}

func TestAKeyIsGoneBeforeItsTimerHasRun(t *testing.T) {
	loop, clock := eddytest.NewVirtualLoop(t, eddy.Config{})
	srv, key := newServer(loop), []byte("k")
	srv.expire(srv.store(key, nil), time.Second)
	if clock.Advance(time.Second); srv.lookup(key) != nil {
		t.Error("the key outlived its time")
	}
}

func TestAChannelGoesWithItsLastSubscriber(t *testing.T) {
	srv, rig, c := inProcess(t, eddytest.NewLoop(t, eddy.Config{}))
	c.WriteString("SUBSCRIBE a b a\n")
	rig.Until("the channels to appear", func() bool { return len(srv.channels) == 2 })
	c.Close()
	rig.Until("the channels to go", func() bool { return len(srv.channels) == 0 })
}

func TestGetAndSetAllocateNothing(t *testing.T) {
	const depth = 300
	eddytest.CheckLeaks(t)
	loop, err := eddy.New(eddy.Config{}) // the debug checks would allocate
	assert.OK(t, err)
	defer loop.Close()
	_, rig, c := inProcess(t, loop)
	key := strings.Repeat("k", 100)
	pipeline := strings.Repeat(array("SET", key, "xyz")+array("GET", key)+"get absent\r\n", depth)
	replies := depth * len(okay+bulk("xyz")+null)
	allocations := testing.AllocsPerRun(10, func() {
		c.Got = c.Got[:0]
		c.WriteString(pipeline)
		rig.Until("replies", func() bool { return len(c.Got) == replies })
	})
	if allocations > depth/10 { // the race detector makes pools drop some chunks
		t.Errorf("%d commands took %v allocations", 3*depth, allocations)
	}
}
