package stream_test

import (
	"context"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// runsOut reports whether the loop's run ends by itself before a timer that does not keep it alive.
func runsOut(r *streamtest.Rig, within time.Duration) bool {
	timer := r.After(within, r.Stop)
	timer.SetKeepLoopAlive(false)
	defer timer.Stop()
	return r.Run(context.Background()) == nil
}

func TestExcusedStreamLetsTheRunEndWhateverItWaitsFor(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		r := newRig(t)
		a, b := r.Connect(kind, stream.Config{})
		a.SetKeepLoopAlive(false)
		assert.Equal(t, "running out with one stream excused", runsOut(r, 10*time.Millisecond), false)

		b.SetKeepLoopAlive(false)
		b.Pause(stream.Reading)
		b.SetTimeouts(stream.Timeouts{Idle: time.Hour})
		b.SetReadDeadline(time.Now().Add(time.Hour))
		assert.OK(t, b.SetRate(stream.Writing, stream.Rate{Bytes: 1, Tick: time.Hour}))
		b.WriteString("slow")
		a.Write(streamtest.Noise(streamtest.Flood))
		assert.Equal(t, "running out with both excused", runsOut(r, 30*time.Second), true)

		a.SetKeepLoopAlive(true)
		assert.Equal(t, "running out with one taken back", runsOut(r, 10*time.Millisecond), false)
		b.Resume(stream.Reading)
		b.AwaitBytes(streamtest.Noise(streamtest.Flood))
	})
}

func TestDialIsExcusedBeforeAndAfterItConnects(t *testing.T) {
	r := newRig(t)
	ln := listen(r, "tcp", stream.ListenConfig{})
	e := beginDial(t.Context(), r, "tcp", ln.Addr().String(), stream.DialConfig{})
	e.SetKeepLoopAlive(false)
	assert.Equal(t, "running out while dialing", runsOut(r, 20*time.Second), true)
	release := r.Hold()
	e.Await("connected")
	release()
	assert.Equal(t, "running out when connected", runsOut(r, 20*time.Second), true)
}

func TestStreamThatOutlivesTheOneBeneathKeepsTheLoopAlive(t *testing.T) {
	r, _ := newVirtualRig(t)
	a, b := r.Connect(streamKinds["filter on pair"], stream.Config{})
	b.OnData = func(stream.Input) { b.Pause(stream.Reading) }
	a.WriteString("last words")
	b.AwaitInput(10)
	b.SetTimeouts(stream.Timeouts{Idle: time.Hour})
	a.Abort(nil)
	assert.OK(t, r.Run(t.Context()))
	assert.Equal(t, "the calls of Closed", b.Count("closed"), 1)
}
