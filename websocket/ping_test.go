package websocket_test

import (
	"errors"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/websocket"
)

// slack is more than a timeout is rounded up by.
const slack = time.Second

func (s site) expectSilence(l *link, d time.Duration) {
	s.T.Helper()
	s.pass(d)
	assert.MustEqual(s.T, "what the peer got", string(l.peer.Got), "")
	assert.MustEqual(s.T, "the outcome", l.outcome, nil)
}

func (s site) expectPingIn(l *link, d time.Duration) {
	s.T.Helper()
	s.expectSilence(l, d-1)
	s.pass(slack)
	assert.MustEqual(s.T, "what the peer got", string(l.peer.Got), string(ping("").encode(false)))
	l.peer.Forget()
}

func TestSilenceBringsAPingAndThenTheEnd(t *testing.T) {
	s := newSite(t)
	l := s.connect(websocket.Config{})
	s.expectPingIn(l, 30*time.Second)
	s.expectSilence(l, 29*time.Second)
	s.pass(2 * slack)
	assert.MustEqual(t, "whether it has closed", l.outcome != nil, true)
	l.expectOutcome(websocket.AbnormalClosure, websocket.ErrPongTimeout)
}

func TestAnyInputAnswersAPing(t *testing.T) {
	s := newSite(t)
	l := s.connect(websocket.Config{PingAfter: time.Minute, PongTimeout: 10 * time.Second})
	for _, b := range append(text("a").encode(true), pong("").encode(true)...) {
		s.expectPingIn(l, time.Minute)
		s.expectSilence(l, 8*time.Second)
		l.peer.Write([]byte{b})
	}
	l.expectMessages(text("a"))
}

func TestPauseStopsTheClock(t *testing.T) {
	s := newSite(t)
	l := s.connect(websocket.Config{})
	l.Pause()
	s.expectSilence(l, time.Hour)
	l.Resume()
	s.expectPingIn(l, 30*time.Second)
	l.Pause()
	s.expectSilence(l, time.Hour)
	l.Resume()
	l.expectOutcome(websocket.AbnormalClosure, websocket.ErrPongTimeout)
}

func TestPingsCanBeTurnedOff(t *testing.T) {
	s := newSite(t)
	s.expectSilence(s.connect(websocket.Config{PingAfter: -1}), 24*time.Hour)
}

func TestClientPingsToo(t *testing.T) {
	l := setup{client: true, Config: websocket.Config{PingAfter: time.Millisecond, PongTimeout: time.Hour}}.connect(newRig(t))
	for range 2 {
		l.expect(ping(""))
		l.send(pong(""))
	}
}

// A ping waits behind the output, so a peer that is taking that cannot answer it yet.
func TestPeerThatTakesItsBacklogSlowlyIsKept(t *testing.T) {
	s := newSite(t)
	l := s.connect(websocket.Config{})
	l.peer.SetReadMarks(0, 100_000)
	l.peer.Hoard()
	assert.OK(t, l.Send(websocket.Binary, streamtest.Noise(2<<20)))
	for l.Buffered() > 0 {
		s.pass(20 * time.Second)
		l.peer.Take(100_000)
		s.pass(0)
	}
	assert.Equal(t, "the outcome", l.outcome, nil)
}

func TestPeerThatNeitherReadsNorWritesIsDropped(t *testing.T) {
	s := newSite(t)
	echoing, pushing := s.connect(websocket.Config{}).echo(), s.connect(websocket.Config{})
	echoing.peer.Pause(stream.Reading)
	echoing.send(data(noise(1 << 20))) // its reply pauses reading
	pushing.peer.Pause(stream.Reading)
	assert.OK(t, pushing.Send(websocket.Binary, streamtest.Noise(1<<20)))
	expectEnd := func(l *link, after time.Duration, err error) {
		for s.clock.Elapsed() < after+3*slack {
			s.pass(time.Second)
		}
		if l.outcome == nil || !errors.Is(l.outcome.Err, err) || streamtest.Unsent(l.outcome.Err) == 0 {
			t.Errorf("the outcome is %+v, want %v with unsent bytes", l.outcome, err)
		}
	}
	expectEnd(pushing, time.Minute, websocket.ErrPongTimeout)
	expectEnd(echoing, 10*time.Minute, stream.ErrStalled)
}
