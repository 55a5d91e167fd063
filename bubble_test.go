package eddy_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
)

func TestLoopKeepsTheTimeOfASynctestBubble(t *testing.T) {
	for _, config := range []eddy.Config{{}, {Backend: eddy.Backends()[0].Name, Spin: time.Hour, CollectIO: ms}} {
		synctest.Test(t, func(t *testing.T) {
			r := &rig{Loop: eddytest.NewLoop(t, config), t: t, ctx: t.Context()}
			began, start := time.Now(), r.Now()
			assert.Equal(t, "the time is positive", start > 0, true)
			logsTime := func(name string) func() {
				return func() {
					r.note(fmt.Sprint(name, "@", time.Since(began)))
					assert.Equal(t, "the loop's time", r.Now().Sub(start), time.Since(began))
				}
			}
			r.After(time.Second, logsTime("timer"))
			time.AfterFunc(time.Minute, func() { r.post(logsTime("post")) })
			var hourly eddy.Periodic
			hourly.Init(r.Loop, func(error) { logsTime("periodic")() })
			hourly.Start(eddy.Schedule{At: began.Add(time.Hour)})
			pool, err := eddy.NewPool(eddy.PoolConfig{})
			assert.OK(t, err)
			assert.OK(t, eddy.Submit(r.ctx, r.Loop, pool, func(context.Context) (int, error) {
				time.Sleep(2 * time.Hour)
				return 0, nil
			}, func(int, error) { logsTime("job")() }))
			r.After(900_000*time.Hour, logsTime("far"))
			r.run("timer@1s post@1m0s periodic@1h0m0s job@2h0m0s far@900000h0m0s")

			ctx, cancel := context.WithTimeout(r.ctx, time.Hour)
			defer cancel()
			assert.ErrorIs(t, r.RunForever(ctx), context.DeadlineExceeded)
		})
	}
}

func wantBubbleError(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "synctest") {
		t.Errorf("got error %v, want one about synctest", err)
	}
}

func TestBubbleRefusesEventsFromOutsideIt(t *testing.T) {
	near, _ := socketPair(t)
	k := spawn(t, 0)
	synctest.Test(t, func(t *testing.T) {
		r := newRealRig(t, eddy.Config{})
		wantBubbleError(t, r.io("io").Start(near.fd, eddy.Read))
		wantBubbleError(t, r.signal("signal", nothing).Start(os.Interrupt))
		wantBubbleError(t, r.child("child").Start(k.Process))
	})
}

func TestVirtualLoopInABubbleWatchesDescriptors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.watch("io", r.readable(), eddy.Read|eddy.Once)
		r.holdClock(time.Minute, time.Minute)
		r.After(time.Hour, r.logsTime("timer"))
		r.run("io:Read timer@1h0m0s")
		wantBubbleError(t, r.signal("signal", nothing).Start(os.Interrupt))
	})
}

func TestLoopFromOutsideABubbleDoesNotRunInIt(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	synctest.Test(t, func(t *testing.T) { wantBubbleError(t, r.RunNoWait()) })
}
