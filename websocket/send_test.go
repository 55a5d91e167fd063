package websocket_test

import (
	"errors"
	"net"
	"slices"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/websocket"
)

func TestClientMasksEachFrameAfreshAndLeavesTheBytesAlone(t *testing.T) {
	l := setup{client: true}.connect(newRig(t))
	keys := map[string]bool{}
	for i := range 200 {
		n := 1 + i*20
		p := []byte(noise(n))
		assert.OK(t, l.Send(websocket.Binary, p))
		assert.Equal(t, "the caller's bytes", string(p), noise(n))
		clear(p)
		l.expect(data(noise(n)))
		keys[l.key] = true
	}
	if len(keys) < 198 { // two of them are the same once in 200,000 runs
		t.Errorf("200 frames had %d keys", len(keys))
	}
}

func TestBorrowedMessageCanBeSentTwice(t *testing.T) {
	inBothRoles(t, func(t *testing.T, s setup) {
		l := s.connect(newRig(t))
		l.onMessage = func(c *websocket.Conn, kind websocket.Kind, data []byte) {
			assert.OK(t, errors.Join(c.Send(kind, data), c.Send(kind, data)))
		}
		for _, f := range []frame{text("short"), data(noise(5000)), data(noise(300_000))} {
			l.send(f)
			l.expect(f, f)
		}
	})
}

func TestInvalidMessageIsNotSent(t *testing.T) {
	l := newSite(t).connect(websocket.Config{})
	var topic websocket.Topic
	l.Subscribe(&topic)
	for _, send := range []func(websocket.Kind, []byte) error{l.Send, l.Remote().Send, topic.Publish} {
		assert.ErrorIs(t, send(websocket.Text, []byte("\xff")), websocket.ErrInvalid)
		assert.ErrorIs(t, send(opClose, nil), websocket.ErrInvalid)
		assert.ErrorIs(t, send(0, nil), websocket.ErrInvalid)
		assert.OK(t, send(websocket.Binary, []byte("\xff")))
		l.expect(data("\xff"))
	}

	l.onMessage = func(c *websocket.Conn, _ websocket.Kind, data []byte) {
		assert.ErrorIs(t, c.Send(websocket.Text, data[:1]), websocket.ErrInvalid)
	}
	l.send(text("é"), data("\xff"))
	l.expectMessages(text("é"), data("\xff"))

	l.onMessage = func(c *websocket.Conn, kind websocket.Kind, data []byte) {
		assert.Equal(t, "whether it is taken as text", c.Send(websocket.Text, data) == nil, kind == websocket.Text)
	}
	l.send(text("a"), data("\xff")) // both are unmasked into the same memory
	l.expectMessages(text("a"), data("\xff"))
}

func TestProducerIsPacedByFullAndDrained(t *testing.T) {
	inBothRoles(t, func(t *testing.T, s setup) {
		count := unlessShort(200, 40)
		l, sent, most := newLink(newRig(t), s.client), 0, 0
		l.handler.Drained = func(c *websocket.Conn) {
			for ; sent < count && !c.Full(); sent++ {
				assert.OK(t, c.Send(websocket.Binary, streamtest.Noise(50_000+sent)))
				most = max(most, c.Buffered())
			}
		}
		s.open(l).handler.Drained(l.Conn)
		for i := range count {
			l.expect(data(noise(50_000 + i)))
		}
		if most > 320<<10 {
			t.Errorf("%d bytes were waiting", most)
		}
	})
}

func TestDrainedFollowsOnlyWhatTheProgramSent(t *testing.T) {
	var topic websocket.Topic
	s, drained := newSite(t), 0
	l := newLink(s.Rig, false)
	l.handler.Drained = func(*websocket.Conn) { drained++ }
	pair(l, websocket.Config{}, stream.Config{}).Subscribe(&topic)
	remote := l.Remote()
	for i, send := range []func(websocket.Kind, []byte) error{l.Send, topic.Publish, remote.Send} {
		l.send(ping(""))
		l.expect(pong(""))
		s.pass(0)
		assert.MustEqual(t, "the calls after a pong", drained, i)
		assert.OK(t, send(websocket.Text, nil))
		l.expect(text(""))
		s.pass(0)
		assert.MustEqual(t, "the calls after a message", drained, i+1)
	}
	assert.OK(t, errors.Join(l.Send(websocket.Text, nil), l.Close(1000, "")))
	s.pass(0)
	assert.Equal(t, "the calls after a close", drained, 3)
}

func TestDrainedFollowsFullEvenIfOnlyPongsWait(t *testing.T) {
	s, drained := newSite(t), false
	l := newLink(s.Rig, false)
	l.handler.Drained = func(*websocket.Conn) { drained = true }
	pair(l, websocket.Config{}, stream.Config{WriteHigh: 1000}).peer.Pause(stream.Reading)
	for !l.Full() {
		l.send(slices.Repeat([]frame{ping(noise(125))}, 100)...)
		s.pass(0)
	}
	drained = false
	l.peer.Resume(stream.Reading)
	l.Until("Drained", func() bool { return drained })
}

// flood sends to a peer that does not read until that fails, and returns how many messages were taken.
func (l *link) flood(send func(websocket.Kind, []byte) error) (taken int) {
	l.T.Helper()
	l.peer.Pause(stream.Reading)
	for ; taken < 1000; taken++ {
		if err := send(websocket.Binary, streamtest.Noise(100_000)); err != nil {
			assert.ErrorIs(l.T, err, websocket.ErrBacklog)
			break
		}
	}
	assert.Equal(l.T, "how many fit in 4 MiB", taken, 42)
	return taken
}

func eachSender(t *testing.T, config websocket.Config, test func(*link, func(websocket.Kind, []byte) error)) {
	t.Run("Conn", func(t *testing.T) {
		l := newSite(t).connect(config)
		test(l, l.Send)
	})
	t.Run("Remote", func(t *testing.T) {
		l := newSite(t).connect(config)
		test(l, l.Remote().Send)
	})
}

func TestBacklogAbortsTheConnection(t *testing.T) {
	eachSender(t, websocket.Config{}, func(l *link, send func(websocket.Kind, []byte) error) {
		l.flood(send)
		assert.ErrorIs(l.T, send(websocket.Text, nil), net.ErrClosed)
		outcome := l.expectOutcome(websocket.AbnormalClosure, websocket.ErrBacklog)
		if lost := streamtest.Unsent(outcome.Err); lost < 3<<20 {
			l.T.Errorf("%d bytes are said to be lost", lost)
		}
	})
}

func TestBacklogSkipsWholeMessagesIfAsked(t *testing.T) {
	eachSender(t, websocket.Config{SkipOnBacklog: true}, func(l *link, send func(websocket.Kind, []byte) error) {
		taken := l.flood(send)
		l.peer.Resume(stream.Reading)
		for range taken {
			l.expect(data(noise(100_000)))
		}
		assert.OK(l.T, send(websocket.Text, []byte("next")))
		l.expect(text("next"))
	})
}

func TestOneMessageMayBeLongerThanTheBacklog(t *testing.T) {
	eachSender(t, websocket.Config{MaxBacklog: 10}, func(l *link, send func(websocket.Kind, []byte) error) {
		assert.OK(l.T, send(websocket.Binary, streamtest.Noise(1<<20)))
		l.expect(data(noise(1 << 20)))
	})
}
