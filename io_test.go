package eddy_test

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

func TestLevelWatcherFiresWhileTheConditionHolds(t *testing.T) {
	r := newRig(t)
	near, far := socketPair(t)
	w := r.watch("io", near, eddy.Read)
	assert.Equal(t, "FD", w.FD(), near.fd)
	r.wantSleep()
	far.send("x")
	r.step("io:Read")
	r.step("io:Read")
	near.receive()
	r.wantSleep()
	wantState(t, w, "active")
}

func TestWritabilityReturnsWhenThePeerReads(t *testing.T) {
	r := newRig(t)
	near, far := socketPair(t)
	near.fill()
	r.watch("io", near, eddy.Write|eddy.Once)
	r.wantSleep()
	for text := "x"; text != ""; {
		text, _ = far.receive()
	}
	r.run("io:Write")
}

func TestDescriptorWakesASleepingLoop(t *testing.T) {
	r := newRig(t)
	near, far := socketPair(t)
	r.watch("io", near, eddy.Read|eddy.Once)
	sent := make(chan struct{})
	r.whenAsleep(func() { far.send("x"); close(sent) })
	r.run("io:Read")
	r.wantNoSpin(0)
	<-sent
}

func TestWatchersOfOneDescriptorGetOnlyWhatTheyAskedFor(t *testing.T) {
	r := newRig(t)
	socket := r.readable()
	reader := r.watch("reader", socket, eddy.Read)
	both := r.watch("both", socket, eddy.Read|eddy.Write)
	writer := r.watch("writer", socket, eddy.Write)
	r.step("reader:Read both:Read|Write writer:Write")
	both.Stop()
	r.step("reader:Read writer:Write")
	writer.Stop()
	r.step("reader:Read")
	socket.receive()
	r.wantSleep()
	wantState(t, reader, "active")
}

func TestStartLeavesAnActiveWatcherAlone(t *testing.T) {
	r := newRig(t)
	socket := r.readable()
	assert.OK(t, r.watch("io", socket, eddy.Read).Start(socket.fd, eddy.Write))
	r.step("io:Read")
}

func TestWatcherWithNoConditionsGetsNoEvents(t *testing.T) {
	r := newRig(t)
	near, far := socketPair(t)
	w := r.watch("io", near, eddy.Write)
	w.Modify(0)
	far.close()
	r.wantSleep()
	w.Modify(eddy.Read)
	r.step("io:Read")
}

func TestOneShotIsStoppedJustBeforeItsCallback(t *testing.T) {
	r := newRig(t)
	socket := r.readable()
	var w *eddy.IO
	w = r.watch("io", socket, eddy.Read|eddy.Once, func() { wantState(t, w, "stopped") })
	r.run("io:Read")

	w.Feed(eddy.Write)
	assert.OK(t, w.Start(socket.fd, eddy.Read|eddy.Once))
	r.run("io:Read|Write")
}

func TestHangUpWakesReadersAndWriters(t *testing.T) {
	r := newRig(t)
	near, far := socketPair(t)
	near.fill()
	r.watch("reader", near, eddy.Read)
	r.watch("writer", near, eddy.Write)
	r.wantSleep()
	far.close()
	r.step("reader:Read writer:Write")
	_, ended := near.receive()
	assert.Equal(t, "ended", ended, true)
}

func TestPeerClosedComesWithDataUnread(t *testing.T) {
	r := newRig(t)
	r.need(eddy.EarlyClose, "early close")
	near, far := socketPair(t)
	r.watch("io", near, eddy.PeerClosed)
	far.send("unread")
	r.wantSleep()
	far.closeWrite()
	r.step("io:PeerClosed")
	text, _ := near.receive()
	assert.Equal(t, "the data", text, "unread")
}

func TestHangUpReachesOnlyThoseWhoAsk(t *testing.T) {
	r := newRig(t)
	r.need(eddy.HangUpAlone, "hang-up alone")
	near, far := socketPair(t)
	r.watch("alone", near, eddy.Read).Modify(eddy.HangUp)
	far.send("unread")
	far.closeWrite()
	r.wantSleep()
	r.watch("reader", near, eddy.Read)
	r.watch("both", near, eddy.Read|eddy.HangUp)
	r.step("reader:Read both:Read")
	far.close()
	r.step("alone:HangUp reader:Read both:Read|HangUp")
}

func TestEdgeFiresOnceForEachChange(t *testing.T) {
	r := newRig(t)
	r.need(eddy.EdgeTriggering, "edge triggering")
	near, far := socketPair(t)
	r.watch("io", near, eddy.Read|eddy.Edge)
	r.watch("other", near, eddy.Write|eddy.Edge).Stop()
	for range 2 {
		far.send("x")
		r.step("io:Read")
		r.wantSleep()
	}
}

func TestMixingEdgeAndLevelFails(t *testing.T) {
	r := newRig(t)
	r.need(eddy.EdgeTriggering, "edge triggering")
	socket := r.readable()
	for _, mode := range []eddy.Events{0, eddy.Edge} {
		first, second := r.watch("first", socket, eddy.Read|mode), r.io("second")
		if err := second.Start(socket.fd, eddy.Read|(mode^eddy.Edge)); err == nil {
			t.Error("the modes were mixed")
		}
		r.step("first:Read")
		first.Stop()
	}
}

func TestMissingFeatureIsAnError(t *testing.T) {
	r := newRig(t)
	eddy.DropFeatures(r.Loop)
	socket, w := r.readable(), r.io("io")
	assert.ErrorIs(t, w.Start(socket.fd, eddy.Read|eddy.Edge), errors.ErrUnsupported)
	assert.ErrorIs(t, w.Start(socket.fd, eddy.PeerClosed), errors.ErrUnsupported)
	assert.ErrorIs(t, w.Start(socket.fd, eddy.HangUp), errors.ErrUnsupported)
	assert.OK(t, w.Start(socket.fd, eddy.Read))
	w.Modify(eddy.PeerClosed)
	r.run("io:Failed")
	assert.ErrorIs(t, w.Err(), errors.ErrUnsupported)
}

func TestWatcherThatKeepsFailingDoesNotPreventPolls(t *testing.T) {
	r := newRigWith(t, eddy.Config{MaxBatch: 2})
	eddy.DropFeatures(r.Loop)
	socket := r.readable()
	var w *eddy.IO
	retry := func() {
		if len(r.log) < 10 {
			assert.OK(t, w.Start(socket.fd, eddy.Read))
			w.Modify(eddy.PeerClosed)
		}
	}
	w = r.io("io", retry)
	retry()
	r.step("io:Failed io:Failed")
}

func TestRestartDropsAQueuedFailure(t *testing.T) {
	r := newRig(t)
	eddy.DropFeatures(r.Loop)
	w := r.watch("io", r.readable(), eddy.Read)
	w.Modify(eddy.PeerClosed)
	wantState(t, w, "stopped and pending")
	assert.OK(t, w.Start(r.readable().fd, eddy.Write))
	r.step("io:Write")
	assert.OK(t, w.Err())
}

func TestBadDescriptorFailsTheStart(t *testing.T) {
	r := newRig(t)
	closed := r.readable()
	number := closed.fd
	closed.close()
	for _, fd := range []int{number, -1, math.MaxInt32, math.MaxInt} {
		for _, interest := range []eddy.Events{eddy.Read, 0} {
			w := r.io("io")
			if err := w.Start(fd, interest); err == nil {
				t.Errorf("descriptor %d was accepted for %v", fd, interest)
			}
			wantState(t, w, "stopped")
		}
	}
	r.run("")
}

func TestOnlyChangesOfInterestAreBatched(t *testing.T) {
	r := newRig(t)
	backend := spyOn(r.Loop)
	told := func(want string) {
		t.Helper()
		assert.Equal(t, "what the backend was told", strings.Join(backend.calls, " "), want)
	}
	w := r.watch("io", r.readable(), eddy.Read)
	told("add")
	w.Modify(eddy.Write)
	w.Modify(eddy.Read)
	r.step("io:Read")
	told("add")
	w.Modify(0)
	w.Modify(eddy.Write)
	r.step("io:Write")
	told("add modify")
	w.Stop()
	told("add modify remove")
}

func TestManyReadyDescriptorsAllGetTheirTurn(t *testing.T) {
	r := newRig(t)
	for range 300 {
		near, far := socketPair(t)
		r.watch("io", near, eddy.Write|eddy.Once)
		r.watch("io", far, eddy.Write|eddy.Once)
	}
	r.run(strings.Repeat(" io:Write", 600)[1:])
}

func TestOneOffWaitCallsBackOnce(t *testing.T) {
	for _, c := range []struct {
		data  bool
		delay time.Duration
		want  string
		end   time.Duration
	}{
		{true, 0, "io:Read", 0},
		{false, 0, "io:Timeout", time.Second},
		{true, time.Second, "io:Read|Timeout", time.Second},
	} {
		r := newRig(t)
		near, far := socketPair(t)
		r.watch("io", near, eddy.Read|eddy.Once).SetTimeout(time.Second)
		if c.data {
			far.send("x")
		}
		r.clock.Advance(c.delay)
		r.run(c.want)
		assert.Equal(t, "the time", r.clock.Elapsed(), c.end)
		r.wantSleep()
	}
}

func TestTimeoutMeasuresInactivity(t *testing.T) {
	r := newRig(t)
	near, far := socketPair(t)
	w := r.io("io", r.logsTime(""), func() { near.receive() })
	w.SetTimeout(10 * time.Second)
	r.clock.Advance(time.Second)
	assert.OK(t, w.Start(near.fd, eddy.Read))
	r.After(15*time.Second, func() { far.send("x") })
	r.After(22*time.Second, func() { w.Feed(eddy.Write) })
	r.After(45*time.Second, w.Stop)
	r.run("io:Timeout @11s io:Read @16s io:Write @23s io:Timeout @33s io:Timeout @43s")
	r.wantSleep()
}

func TestClearedTimeoutComesAgain(t *testing.T) {
	r := newRig(t)
	near, _ := socketPair(t)
	w := r.watch("io", near, eddy.Read|eddy.Once, r.logsTime(""))
	r.After(time.Second, func() { assert.Equal(t, "the events", w.Clear(), eddy.Timeout) })
	w.SetTimeout(time.Second)
	r.run("io:Timeout @2s")
}

func TestRemovedTimeoutStaysRemoved(t *testing.T) {
	r := newRig(t)
	near, far := socketPair(t)
	w := r.watch("io", near, eddy.Read, func() { near.receive() })
	r.After(time.Second, func() {
		wantState(t, w, "active and pending")
		w.SetTimeout(0)
		far.send("x")
	})
	w.SetTimeout(time.Second)
	r.After(time.Hour, w.Stop)
	r.run("io:Read")
}

func TestEventsString(t *testing.T) {
	assert.Equal(t, "no events", eddy.Events(0).String(), "none")
	assert.Equal(t, "the modes", (eddy.Edge | eddy.Once).String(), "Edge|Once")
}
