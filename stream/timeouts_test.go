package stream_test

import (
	"cmp"
	"os"
	"slices"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// A stillRig has a clock that moves only when it is told to, however long the kernel takes.
type stillRig struct {
	*streamtest.Rig
	clock *env.VirtualClock
	kind  streamtest.Kind
}

func newStillRig(t *testing.T, kind streamtest.Kind) stillRig {
	r, clock := newFastRig(t, eddy.Config{}), env.NewVirtualClock(int64(time.Second), time.Time{})
	assert.OK(t, env.Attach(r.Loop, clock.Env()))
	anchor := new(eddy.Timer) // always due, so that the loop never skips ahead
	anchor.Init(r.Loop, func() { anchor.Start(0) })
	anchor.Start(0)
	return stillRig{r, clock, kind}
}

func onStillKinds(t *testing.T, test func(*testing.T, stillRig)) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) { test(t, newStillRig(t, kind)) })
}

func (r stillRig) connect(config stream.Config) (a, b *streamtest.End) {
	config.CloseTimeout = cmp.Or(config.CloseTimeout, 1e6*time.Hour) // the clock can outrun the kernel
	near, far := r.kind.Connect(r.T, r.Loop, config)
	a, b = r.Watch(near), r.Watch(far)
	r.rest()
	a.Forget()
	b.Forget()
	return a, b
}

// rest runs the loop until only the anchor has anything to do.
func (r stillRig) rest() {
	r.T.Helper()
	quiet, seen := 0, r.Callbacks()
	r.Until("the loop to rest", func() bool {
		if quiet++; r.Callbacks() > seen+1 {
			quiet = 0
		}
		seen = r.Callbacks()
		return quiet > 4
	})
}

// pass lets time go by, and runs what that makes due.
func (r stillRig) pass(d time.Duration) {
	r.T.Helper()
	r.rest()
	r.clock.Advance(d)
	r.rest()
}

// passUntil lets a step at a time go by. The kernel finds room for a few more bytes now and then,
// so a full socket may take several.
func (r stillRig) passUntil(what string, step time.Duration, done func() bool) {
	r.T.Helper()
	for i := 0; !done(); i++ {
		if r.pass(step); i == 1000 {
			r.T.Fatalf("no %s after %d steps", what, i)
		} else if i > 20 {
			time.Sleep(time.Millisecond)
		}
	}
}

// An alarm records a stream's timeouts.
type alarm struct {
	stillRig
	rung []stream.Direction
}

func (r stillRig) alarm(e *streamtest.End, timeouts stream.Timeouts) *alarm {
	a := &alarm{stillRig: r}
	e.Change(func(h *stream.Handler) {
		h.Timeout = func(_ *stream.Stream, d stream.Direction) { a.rung = append(a.rung, d) }
	})
	e.SetTimeouts(timeouts)
	return a
}

// silentFor lets d go by, and checks that there has been no timeout.
func (a *alarm) silentFor(d time.Duration) {
	a.T.Helper()
	if a.pass(d); len(a.rung) > 0 {
		a.T.Fatalf("early timeouts: %v", a.rung)
	}
}

// ringsIn checks that there is one timeout, in exactly d.
func (a *alarm) ringsIn(d time.Duration, want stream.Direction) {
	a.T.Helper()
	a.silentFor(d - 1)
	if a.pass(1); !slices.Equal(a.rung, []stream.Direction{want}) {
		a.T.Fatalf("the timeouts are %v, want %v", a.rung, want)
	}
	a.rung = nil
}

func sendAcross(from, to *streamtest.End, text string) {
	to.Got = nil
	from.WriteString(text)
	to.AwaitText(text)
}

const bothDirections = stream.Reading | stream.Writing

func TestReadTimeoutMeasuresSilence(t *testing.T) {
	onStillKinds(t, func(_ *testing.T, r stillRig) {
		a, b := r.connect(stream.Config{})
		alarm := r.alarm(a, stream.Timeouts{Read: time.Minute})
		for range 3 {
			alarm.silentFor(59 * time.Second)
			sendAcross(b, a, "progress")
		}
		alarm.silentFor(30 * time.Second)
		sendAcross(a, b, "the other direction")
		alarm.ringsIn(30*time.Second, stream.Reading)
	})
}

func TestReadTimeoutPausesAndLosesNothing(t *testing.T) {
	onStillKinds(t, func(t *testing.T, r stillRig) {
		a, b := r.connect(stream.Config{})
		a.Hoard()
		b.WriteString("before, ")
		a.AwaitInput(8)
		alarm := r.alarm(a, stream.Timeouts{Read: time.Minute})
		alarm.ringsIn(time.Minute, stream.Reading)
		b.WriteString("after")
		sendAcross(a, b, "writing goes on")
		alarm.silentFor(time.Hour)
		assert.Equal(t, "the input", a.Input().Len(), 8)
		a.OnData = nil
		a.Resume(stream.Reading)
		a.AwaitText("before, after")
		alarm.ringsIn(time.Minute, stream.Reading)
	})
}

func TestSettingOrResumingRestartsTheClock(t *testing.T) {
	onStillKinds(t, func(_ *testing.T, r stillRig) {
		a, _ := r.connect(stream.Config{})
		alarm := r.alarm(a, stream.Timeouts{Read: time.Minute})
		alarm.silentFor(50 * time.Second)
		a.SetTimeouts(stream.Timeouts{Read: time.Minute})
		alarm.silentFor(50 * time.Second)
		a.Pause(stream.Reading)
		a.Resume(stream.Reading)
		alarm.silentFor(50 * time.Second)
		a.SetTimeouts(stream.Timeouts{Read: time.Second})
		alarm.ringsIn(time.Second, stream.Reading)
		a.Resume(stream.Reading)
		alarm.silentFor(time.Millisecond)
		a.SetTimeouts(stream.Timeouts{})
		alarm.silentFor(time.Hour)
	})
}

func TestReadTimeoutCountsOnlyWhileReading(t *testing.T) {
	onStillKinds(t, func(_ *testing.T, r stillRig) {
		a, b := r.connect(stream.Config{ReadHigh: 4})
		alarm := r.alarm(a, stream.Timeouts{Read: time.Minute, Write: time.Minute})
		a.Pause(stream.Reading)
		alarm.silentFor(time.Hour)

		a.Hoard()
		a.Resume(stream.Reading)
		b.WriteString("full")
		a.AwaitInput(4)
		alarm.silentFor(time.Hour)
		a.Take(4)
		alarm.ringsIn(time.Minute, stream.Reading)

		a.Resume(stream.Reading)
		b.CloseWrite()
		a.Await("eof")
		alarm.silentFor(time.Hour)
	})
}

func TestWriteTimeoutPausesAndLosesNothing(t *testing.T) {
	onStillKinds(t, func(t *testing.T, r stillRig) {
		a, b := r.connect(stream.Config{})
		alarm := r.alarm(a, stream.Timeouts{Write: time.Minute})
		b.Pause(stream.Reading)
		a.Pause(stream.Writing)
		a.Write(streamtest.Noise(streamtest.Flood))
		alarm.silentFor(time.Hour)
		a.Resume(stream.Writing)
		alarm.silentFor(time.Minute - 1)
		r.passUntil("timeout", time.Minute, func() bool { return len(alarm.rung) > 0 })
		sendAcross(b, a, "reading goes on")
		r.pass(time.Hour)
		assert.Equal(t, "the number of timeouts", len(alarm.rung), 1)
		assert.Equal(t, "the direction", alarm.rung[0], stream.Writing)
		b.Resume(stream.Reading)
		a.Resume(stream.Writing)
		b.AwaitBytes(streamtest.Noise(streamtest.Flood))
	})
}

func TestOnlyProgressRestartsTheWriteTimeout(t *testing.T) {
	r := newStillRig(t, streamtest.Pair)
	a, b := r.connect(stream.Config{ReadHigh: 1})
	b.Hoard()
	alarm := r.alarm(a, stream.Timeouts{Write: time.Minute})
	a.WriteString("slowly")
	for range 3 {
		alarm.silentFor(59 * time.Second)
		b.Take(1)
	}
	alarm.silentFor(30 * time.Second)
	a.WriteString("more")
	alarm.ringsIn(30*time.Second, stream.Writing)
}

func TestIdleTimeoutCoversBothDirectionsAndPauses(t *testing.T) {
	onStillKinds(t, func(_ *testing.T, r stillRig) {
		a, b := r.connect(stream.Config{})
		alarm := r.alarm(a, stream.Timeouts{Idle: time.Minute})
		alarm.silentFor(59 * time.Second)
		sendAcross(a, b, "out")
		alarm.silentFor(59 * time.Second)
		sendAcross(b, a, "in")
		alarm.silentFor(30 * time.Second)
		a.Pause(bothDirections)
		alarm.ringsIn(30*time.Second, bothDirections)
		alarm.ringsIn(time.Minute, bothDirections)
	})
}

func TestTimeoutWithoutAHandlerClosesTheStream(t *testing.T) {
	onStillKinds(t, func(t *testing.T, r stillRig) {
		for _, timeouts := range []stream.Timeouts{{Read: time.Minute}, {Idle: time.Minute}} {
			a, b := r.connect(stream.Config{})
			b.OnEOF = b.Close
			a.SetTimeouts(timeouts)
			r.pass(time.Minute)
			a.AwaitClosed(os.ErrDeadlineExceeded)
			b.AwaitClosed(nil)
		}
		a, b := r.connect(stream.Config{})
		b.Pause(stream.Reading)
		a.SetTimeouts(stream.Timeouts{Write: time.Minute})
		a.Write(streamtest.Noise(streamtest.Flood))
		r.passUntil("close", time.Minute, func() bool { return a.Count("closed") > 0 })
		assert.ErrorIs(t, a.Err, os.ErrDeadlineExceeded)
		assert.Equal(t, "whether unsent bytes are reported", a.Unsent() > 0, true)
	})
}

func TestReadinessBeatsATimeoutInTheSameIteration(t *testing.T) {
	for layers := range 3 {
		r := newStillRig(t, streamtest.TCP)
		a, peer := acceptNet(r.Rig, stream.Config{})
		for range layers {
			upper, err := stream.Stack(a.Stream, transparent())
			assert.OK(t, err)
			a = r.Watch(upper)
		}
		alarm := r.alarm(a, stream.Timeouts{Read: time.Minute, Idle: time.Minute})
		r.rest()
		_, err := peer.Write([]byte("in time"))
		assert.OK(t, err)
		time.Sleep(50 * time.Millisecond) // for a kernel whose loopback is not immediate
		r.clock.Advance(time.Hour)
		alarm.silentFor(0)
		a.AwaitText("in time")
	}
}

func TestTimeoutOfAFilterFiresOnALoopThatRunsOneStepAtATime(t *testing.T) {
	loop, _ := eddytest.NewVirtualLoop(t, eddy.Config{MaxBatch: 1})
	s, _, err := stream.Pair(loop, stream.Config{})
	assert.OK(t, err)
	for range 3 {
		s, err = stream.Stack(s, stream.Filter{})
		assert.OK(t, err)
	}
	s.SetPriority(1) // so that the timer, at the default, has its turn between any two steps
	fired := false
	s.SetHandler(&stream.Handler{Timeout: func(*stream.Stream, stream.Direction) { fired = true }})
	s.SetTimeouts(stream.Timeouts{Idle: time.Second})
	for i := 0; i < 100 && !fired; i++ {
		assert.OK(t, loop.RunOnce(t.Context()))
	}
	assert.Equal(t, "whether the timeout fired", fired, true)
}

func TestPartOfAFiltersUnitIsProgress(t *testing.T) {
	r := newStillRig(t, streamtest.TCP)
	lower, b := r.connect(stream.Config{})
	upper, err := stream.Stack(lower.Stream, records())
	assert.OK(t, err)
	a := r.Watch(upper)
	alarm := r.alarm(a, stream.Timeouts{Read: time.Minute, Idle: time.Minute})
	for i, piece := range []string{"\x00", "\x03", "a", "b"} {
		alarm.silentFor(59 * time.Second)
		b.WriteString(piece)
		lower.AwaitInput(i + 1)
	}
	b.WriteString("c")
	a.AwaitText("abc")
}

func TestTimeoutsCostNothingForEachMessage(t *testing.T) {
	r := newStillRig(t, streamtest.TCP)
	a, b := r.connect(stream.Config{})
	a.SetTimeouts(stream.Timeouts{Read: time.Minute, Write: time.Minute, Idle: time.Minute})
	b.Echo()
	r.rest()
	set := a.TimerDeadline()
	for range 50 {
		r.pass(time.Second)
		sendAcross(a, a, "ping")
		assert.Equal(t, "the timer's deadline", a.TimerDeadline(), set)
	}
}

func TestTimeoutWakesOnlyTheStreamThatIsDue(t *testing.T) {
	r := newStillRig(t, streamtest.Pair)
	var ends []*streamtest.End
	for i := range 100 { // more than share one timer
		a, b := r.connect(stream.Config{})
		a.SetTimeouts(stream.Timeouts{Idle: time.Minute + time.Duration(i)*time.Second})
		ends = append(ends, a, b)
	}
	r.pass(time.Minute - 1)
	for i := 0; i < len(ends); i += 2 {
		sendAcross(ends[i+1], ends[i], "ping")
	}
	r.rest()
	callbacks, iterations := r.Callbacks(), r.Iterations()
	r.pass(time.Minute - 1)
	if n := r.Callbacks() - callbacks - (r.Iterations() - iterations); n > 3 { // less the anchor's
		t.Errorf("deadlines that had moved took %d callbacks", n)
	}
	for i := 0; i < len(ends); i += 2 {
		assert.MustEqual(t, "closes before the deadline", ends[i+1].Count("eof"), 0)
		r.pass(1)
		assert.MustEqual(t, "closes at the deadline", ends[i+1].Count("eof"), 1)
		r.pass(time.Second - 1)
	}
}
