package stream_test

import (
	"math"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// onMeteredKinds leaves out filters that move whole records, and so overshoot.
func onMeteredKinds(t *testing.T, test func(*testing.T, stillRig)) {
	for name, kind := range map[string]streamtest.Kind{
		"tcp":            streamtest.TCP,
		"pair":           streamtest.Pair,
		"filter on tcp":  streamtest.TCP.Filtered(transparent, 0),
		"filter on pair": streamtest.Pair.Filtered(transparent, 0),
	} {
		t.Run(name, func(t *testing.T) { test(t, newStillRig(t, kind)) })
	}
}

// A metered connection carries bytes to or from the stream that is to be limited.
type metered struct {
	stillRig
	d                 stream.Direction
	limited, from, to *streamtest.End
}

func (r stillRig) metered(d stream.Direction) metered {
	from, to := r.connect(stream.Config{})
	if d == stream.Reading {
		return metered{r, d, to, from, to}
	}
	return metered{r, d, from, from, to}
}

func inEachDirection(t *testing.T, test func(*testing.T, metered)) {
	for name, d := range map[string]stream.Direction{"reading": stream.Reading, "writing": stream.Writing} {
		t.Run(name, func(t *testing.T) {
			onMeteredKinds(t, func(t *testing.T, r stillRig) { test(t, r.metered(d)) })
		})
	}
}

func (m metered) limit(r stream.Rate) { assert.OK(m.T, m.limited.SetRate(m.d, r)) }

// after lets d go by, and checks that exactly n bytes have then arrived in all.
func (m metered) after(d time.Duration, n int) {
	m.T.Helper()
	m.pass(d)
	m.Until("bytes", func() bool { return len(m.to.Got) >= n })
	m.rest()
	m.to.AwaitBytes(streamtest.Noise(n))
}

func TestRateGrantsItsBytesAtEachTick(t *testing.T) {
	inEachDirection(t, func(_ *testing.T, m metered) {
		m.limit(stream.Rate{Bytes: 1000, Burst: 2500})
		m.from.Write(streamtest.Noise(10_000))
		m.after(0, 1000)
		m.clock.StepWall(time.Hour)
		m.after(time.Second-1, 1000)
		m.after(1, 2000)
		m.after(1500*time.Millisecond, 3000)
		m.after(500*time.Millisecond, 4000) // a late tick does not move the next
		m.after(time.Hour, 6500)
		sendAcross(m.to, m.from, string(streamtest.Noise(5000))) // the other direction is free
	})
}

func TestBadRatesAreRefused(t *testing.T) {
	m := newStillRig(t, streamtest.Pair).metered(stream.Writing)
	g := stream.NewRateGroup(m.Loop)
	m.limited.SetRateGroup(g)
	for _, r := range []stream.Rate{
		{}, {Bytes: -1}, {Bytes: 10, Burst: 9}, {Bytes: 10, Tick: time.Millisecond - 1}, {Bytes: 10, MaxTransfer: -1},
	} {
		if m.limited.SetRate(m.d, r) == nil || g.SetRate(m.d, r) == nil {
			t.Errorf("%+v was accepted", r)
		}
	}
	assert.Equal(t, "whether a rate for no direction is refused", g.SetRate(0, stream.Rate{Bytes: 1}) != nil, true)
	m.from.Write(streamtest.Noise(100))
	m.after(0, 100)
}

func TestHugeRateDoesNotOverflow(t *testing.T) {
	m := newStillRig(t, streamtest.Pair).metered(stream.Writing)
	m.limit(stream.Rate{Bytes: math.MaxInt / 2, Burst: math.MaxInt, Tick: time.Millisecond})
	m.pass(100_000 * time.Hour)
	m.from.Write(streamtest.Noise(100_000))
	m.after(0, 100_000)
}

func TestOneTransferIsCapped(t *testing.T) {
	onMeteredKinds(t, func(t *testing.T, r stillRig) {
		for setting, want := range map[int]int{0: 16 << 10, 1000: 1000} {
			m, largest := r.metered(stream.Reading), 0
			m.limit(stream.Rate{Bytes: 1 << 20, MaxTransfer: setting})
			m.to.OnData = func(in stream.Input) {
				largest = max(largest, in.Len())
				m.to.Take(in.Len())
			}
			m.from.Write(streamtest.Noise(200_000))
			m.after(0, 200_000)
			assert.Equal(t, "the largest read", largest, want)
		}
	})
}

func TestChangingARateGrantsNothing(t *testing.T) {
	inEachDirection(t, func(_ *testing.T, m metered) {
		m.limit(stream.Rate{Bytes: 5000})
		m.limit(stream.Rate{Bytes: 100, Burst: 300})
		m.from.Write(streamtest.Noise(10_000))
		m.after(0, 300)
		m.after(900*time.Millisecond, 300)
		m.limit(stream.Rate{Bytes: 1000})
		m.after(0, 300)
		m.after(100*time.Millisecond, 1300)
		m.after(900*time.Millisecond, 1300)
		m.limit(stream.Rate{Bytes: 10, Burst: 1000, Tick: time.Millisecond})
		m.after(0, 1300)
		m.after(time.Millisecond, 1310)
		m.limited.RemoveRate(m.d)
		m.after(0, 10_000)
	})
}

func TestRefillAndResumeLiftOnlyTheirOwnPause(t *testing.T) {
	inEachDirection(t, func(_ *testing.T, m metered) {
		m.limit(stream.Rate{Bytes: 100})
		m.from.Write(streamtest.Noise(1000))
		m.after(0, 100)
		m.limited.Pause(m.d)
		m.limited.Resume(m.d)
		m.after(0, 100)
		m.limited.Pause(m.d)
		m.after(time.Second, 100)
		m.limited.RemoveRate(m.d)
		m.after(time.Second, 100)
		m.limited.Resume(m.d)
		m.after(0, 1000)
	})
}

func TestFiltersOvershootIsPaidBack(t *testing.T) {
	for _, d := range []stream.Direction{stream.Reading, stream.Writing} {
		m := newStillRig(t, streamtest.Pair.Filtered(records, recordSize)).metered(d)
		m.limit(stream.Rate{Bytes: recordSize / 4})
		m.from.Write(streamtest.Noise(3 * recordSize))
		m.after(0, recordSize)
		m.after(4*time.Second-1, recordSize)
		m.after(1, 2*recordSize)
	}
}

func TestFlushAndForwardObeyTheRate(t *testing.T) {
	onMeteredKinds(t, func(_ *testing.T, r stillRig) {
		m := r.metered(stream.Writing)
		m.limit(stream.Rate{Bytes: 100})
		m.from.Write(streamtest.Noise(250))
		m.from.Flush()
		m.after(0, 100)
		m.after(time.Second, 200)
		m.after(time.Second, 250)

		m = r.metered(stream.Writing)
		m.limit(stream.Rate{Bytes: 100})
		m.from.Echo()
		m.to.Write(streamtest.Noise(250))
		m.after(0, 100)
		m.after(time.Second, 200)
	})
}

func TestWaitingForTheRateIsNoTimeout(t *testing.T) {
	inEachDirection(t, func(_ *testing.T, m metered) {
		m.limit(stream.Rate{Bytes: 100, Tick: time.Hour})
		m.from.Write(streamtest.Noise(300))
		timeouts := stream.Timeouts{Write: time.Minute}
		if m.d == stream.Reading {
			timeouts = stream.Timeouts{Read: time.Minute}
		}
		alarm := m.alarm(m.limited, timeouts)
		m.after(0, 100)
		alarm.silentFor(59 * time.Minute)
		m.after(time.Minute, 200)
		alarm.silentFor(59 * time.Minute)
	})
}

func TestRateBeneathAFilterIsNoTimeout(t *testing.T) {
	for d, timeouts := range map[stream.Direction]stream.Timeouts{stream.Reading: {Read: time.Minute}, stream.Writing: {Write: time.Minute}} {
		m := newStillRig(t, streamtest.Pair).metered(d)
		m.limit(stream.Rate{Bytes: 100, Tick: time.Hour})
		upper, err := stream.Stack(m.limited.Stream, transparent())
		assert.OK(t, err)
		e := m.Watch(upper)
		if d == stream.Reading {
			m.to = e
		} else {
			m.from = e
		}
		alarm := m.alarm(e, timeouts)
		m.from.Write(streamtest.Noise(250))
		m.after(0, 100)
		alarm.silentFor(59 * time.Minute)
		m.after(time.Minute, 200)
		m.after(time.Hour, 250)
		if d == stream.Reading {
			alarm.ringsIn(time.Minute, d)
		}
	}
}

func TestCloseWaitsOutTheRate(t *testing.T) {
	onMeteredKinds(t, func(_ *testing.T, r stillRig) {
		from, to := r.connect(stream.Config{CloseTimeout: time.Minute})
		m := metered{r, stream.Writing, from, from, to}
		m.limit(stream.Rate{Bytes: 100, Tick: time.Hour})
		m.to.OnEOF = m.to.Close
		m.from.Write(streamtest.Noise(250))
		m.from.Close()
		m.after(0, 100)
		m.after(59*time.Minute, 100)
		m.after(time.Minute, 200)
		m.after(time.Hour, 250)
		m.from.AwaitClosed(nil)
		m.to.AwaitClosed(nil)
	})
}

func TestTicksFollowASuspension(t *testing.T) {
	inEachDirection(t, func(_ *testing.T, m metered) {
		m.limit(stream.Rate{Bytes: 100, Burst: 1000})
		m.from.Write(streamtest.Noise(10_000))
		m.after(0, 100)
		m.after(400*time.Millisecond, 100)
		m.Suspend()
		m.clock.Advance(time.Hour)
		m.Resume()
		m.after(600*time.Millisecond-1, 100)
		m.after(1, 200)
		m.after(time.Second, 300)
	})
}

func TestRateThatIsRefilledWhileSuspendedCarriesOnFromResume(t *testing.T) {
	m := newStillRig(t, streamtest.Pair).metered(stream.Writing)
	m.limit(stream.Rate{Bytes: 100, Burst: 1000})
	m.Suspend()
	m.clock.Advance(2 * time.Second)
	m.limit(stream.Rate{Bytes: 100, Burst: 1000}) // which refills the bucket
	m.Resume()
	m.from.Write(streamtest.Noise(1000))
	m.after(0, 300)
	m.after(time.Second, 400)
}
