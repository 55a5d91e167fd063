package streamtest

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/wine"
	"example.com/eddy/stream"
)

// A Rig runs a loop from the test's own goroutine, a little at a time.
type Rig struct {
	*eddy.Loop
	T   *testing.T
	ctx context.Context // ends if the test hangs
}

// NewRig returns a rig for loop.
func NewRig(t *testing.T, loop *eddy.Loop) *Rig {
	if !env.Of(loop).Simulated() {
		wine.PinThread(t)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return &Rig{loop, t, ctx}
}

// NewFastRig returns a rig for a new loop. That is closed and checked for leaks like one from
// eddytest, but is spared the cost of [eddy.Config.Debug].
func NewFastRig(t *testing.T, config eddy.Config) *Rig {
	eddytest.CheckLeaks(t)
	loop, err := eddy.New(config)
	assert.OK(t, err)
	t.Cleanup(func() { assert.OK(t, loop.Close()) })
	return NewRig(t, loop)
}

// Until runs the loop until done reports true. It is asked between iterations.
func (r *Rig) Until(what string, done func() bool) {
	r.T.Helper()
	for !done() {
		before := r.Callbacks()
		if err := r.RunOnce(r.ctx); err != nil {
			r.T.Fatalf("waiting for %s: %v", what, err)
		}
		if r.Callbacks() == before {
			r.T.Fatalf("waiting for %s: the loop is empty", what)
		}
	}
}

// Settle runs the loop until it sleeps, and so fails the test if the loop spins.
func (r *Rig) Settle() {
	r.T.Helper()
	for quiet := false; !quiet; {
		callbacks, iterations, fired := r.Callbacks(), r.Iterations(), false
		r.After(2*time.Millisecond, func() { fired = true })
		r.Until("the loop to sleep", func() bool { return fired })
		quiet = r.Callbacks() == callbacks+1 && r.Iterations() <= iterations+3
	}
}

// An End is a stream with a handler that records what happens to it.
type End struct {
	*stream.Stream
	Got []byte // what Data consumed
	Err error  // what Closed was told

	// These run after the callback is recorded. OnData takes the place of consuming into Got.
	OnData                     func(stream.Input)
	OnDrained, OnEOF, OnClosed func()

	rig    *Rig
	events []string
}

// Watch gives s a recording handler.
func (r *Rig) Watch(s *stream.Stream) *End {
	e := &End{Stream: s, rig: r}
	s.SetHandler(&stream.Handler{
		Connected: func(*stream.Stream) { e.note("connected", nil) },
		Data: func(_ *stream.Stream, in stream.Input) {
			e.note("data", nil)
			if e.OnData != nil {
				e.OnData(in)
			} else {
				e.Take(in.Len())
			}
		},
		Drained: func(*stream.Stream) { e.note("drained", e.OnDrained) },
		EOF:     func(*stream.Stream) { e.note("eof", e.OnEOF) },
		Closed: func(_ *stream.Stream, err error) {
			e.Err = err
			e.note("closed", e.OnClosed)
		},
	})
	return e
}

func (e *End) note(event string, then func()) {
	if last := len(e.events) - 1; last >= 0 && e.events[last] == "closed" || event == "eof" && e.Count(event) > 0 {
		e.rig.T.Errorf("%s came after: %s", event, e.Events())
	}
	e.events = append(e.events, event)
	if then != nil {
		then()
	}
}

// Take consumes up to n bytes into Got.
func (e *End) Take(n int) {
	p := e.Input().Next(min(n, e.Input().Len()))
	if len(e.Got)+len(p) > cap(e.Got) {
		e.Got = slices.Grow(e.Got, len(e.Got)) // append alone would copy a flood five times over
	}
	e.Got = append(e.Got, p...)
}

// Hoard makes Data consume nothing.
func (e *End) Hoard() { e.OnData = func(stream.Input) {} }

// Echo makes Data send everything back.
func (e *End) Echo() { e.OnData = func(in stream.Input) { in.Forward(e.Stream, in.Len()) } }

// Change replaces the handler with an edited copy.
func (e *End) Change(edit func(*stream.Handler)) {
	h := *e.Handler()
	edit(&h)
	e.SetHandler(&h)
}

// Produce writes p a piece at a time, as a producer should: while the stream is not full. Once all
// has drained it calls then, if that is not nil. The result points to how much is not written yet.
func (e *End) Produce(p []byte, then func()) (left *int) {
	n := len(p)
	e.OnDrained = func() {
		if n == 0 && then != nil {
			e.OnDrained = nil
			then()
		}
		for n > 0 && !e.Full() {
			piece := p[len(p)-n:][:min(n, 50_000)]
			if _, err := e.Write(piece); err != nil {
				return
			}
			n -= len(piece)
		}
	}
	e.OnDrained()
	return &n
}

// Count returns how often an event was recorded: connected, data, drained, eof or closed.
func (e *End) Count(event string) (n int) {
	for _, seen := range e.events {
		if seen == event {
			n++
		}
	}
	return n
}

// Events returns the recorded events, with repeats left out.
func (e *End) Events() string { return strings.Join(slices.Compact(slices.Clone(e.events)), " ") }

// Forget empties the record.
func (e *End) Forget() { e.events, e.Got = nil, nil }

// Await runs the loop until an event has been recorded.
func (e *End) Await(event string) {
	e.rig.T.Helper()
	e.rig.Until(event, func() bool { return e.Count(event) > 0 || e.Count("closed") > 0 })
	if e.Count(event) == 0 {
		e.rig.T.Fatalf("closed before %s: %v", event, e.Err)
	}
}

// AwaitBytes runs the loop until Got is as long as want, and compares them.
func (e *End) AwaitBytes(want []byte) {
	e.rig.T.Helper()
	e.Got = slices.Grow(e.Got, max(len(want)-len(e.Got), 0))
	e.rig.Until("bytes", func() bool { return len(e.Got) >= len(want) || e.Count("closed") > 0 })
	if !bytes.Equal(e.Got, want) {
		e.rig.T.Fatalf("got %d bytes, %.40q; want %d, %.40q (error: %v)", len(e.Got), e.Got, len(want), want, e.Err)
	}
}

// AwaitText is like AwaitBytes.
func (e *End) AwaitText(want string) {
	e.rig.T.Helper()
	e.AwaitBytes([]byte(want))
}

// AwaitInput runs the loop until n bytes or more are unconsumed.
func (e *End) AwaitInput(n int) {
	e.rig.T.Helper()
	e.rig.Until("input", func() bool { return e.Input().Len() >= n })
}

// AwaitClosed runs the loop until Closed has run, and checks that its error matches want.
func (e *End) AwaitClosed(want error) {
	e.rig.T.Helper()
	e.Await("closed")
	if !errors.Is(e.Err, want) {
		e.rig.T.Fatalf("closed with %v, want %v", e.Err, want)
	}
}

// Unsent returns how many bytes Closed was told were lost.
func (e *End) Unsent() int { return Unsent(e.Err) }

// Unsent returns how many bytes err says were lost.
func Unsent(err error) int {
	if unsent, ok := errors.AsType[*stream.UnsentError](err); ok {
		return unsent.Bytes
	}
	return 0
}

// Flood is more than any transport holds for a reader that does not read.
const Flood = 16 << 20

var noise = sync.OnceValue(func() []byte {
	p := make([]byte, Flood)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p)
	return p
})

// Noise returns the first n, at most Flood, of some random bytes. They must not be changed.
func Noise(n int) []byte { return noise()[:n:n] }

// Address returns one to listen on, for "tcp" or "unix".
func Address(t *testing.T, network string) string {
	if network != "unix" {
		return "127.0.0.1:0"
	}
	if wine.Running {
		t.Skip("Wine has no Unix sockets")
	}
	dir, err := os.MkdirTemp("", "") //nolint:usetesting // the name of t.TempDir is too long for a socket
	assert.OK(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return filepath.Join(dir, "s")
}

func between(t *testing.T, what string, got, low, high int) {
	if got < low || got > high {
		t.Helper()
		t.Fatalf("%s is %d, want %d to %d", what, got, low, high)
	}
}
