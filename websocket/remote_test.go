package websocket_test

import (
	"context"
	"fmt"
	"net"
	"sync"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/websocket"
)

// numbered returns a sender's message with a number. Their sizes vary.
func numbered(sender, n int) string { return fmt.Sprint(sender, " ", n, " ", noise(n*n%5000)) }

// An order checks that each sender's messages are whole and in order.
type order map[int]int

func (o order) check(t *testing.T, message string) {
	var sender int
	_, err := fmt.Sscan(message, &sender)
	if err != nil || message != numbered(sender, o[sender]) {
		t.Errorf("got %.20q, want number %d", message, o[sender])
	}
	o[sender]++
}

func TestAcceptedMessagesOfGoroutinesGoWholeAndBeforeTheClose(t *testing.T) {
	inBothRoles(t, func(t *testing.T, s setup) {
		l := s.connect(newRig(t))
		remote := l.Remote()
		var senders sync.WaitGroup
		var accepted [4]int
		for sender := range accepted {
			senders.Go(func() {
				for {
					if err := remote.SendContext(t.Context(), websocket.Binary, []byte(numbered(sender, accepted[sender]))); err != nil {
						assert.ErrorIs(t, err, net.ErrClosed)
						return
					}
					accepted[sender]++
				}
			})
		}
		got, own := order{}, 0
		for ; own < unlessShort(300, 100); own++ {
			assert.OK(t, l.Send(websocket.Binary, []byte(numbered(9, own))))
			got.check(t, l.next().payload)
			got.check(t, l.next().payload)
		}
		l.send(closing(1000, ""))
		for f := l.next(); f != closing(1000, ""); f = l.next() {
			got.check(t, f.payload)
		}
		l.endTCP()
		l.expectOutcome(1000, nil)
		senders.Wait()
		for sender, want := range accepted {
			assert.Equal(t, "the messages of a goroutine", got[sender], want)
		}
		assert.Equal(t, "those of the loop", got[9], own)
	})
}

func TestCallsOnARemoteTakeEffectInOrder(t *testing.T) {
	var topic websocket.Topic
	l := newSite(t).connect(websocket.Config{})
	l.Subscribe(&topic)
	remote := l.Remote()
	assert.OK(t, remote.Send(websocket.Text, []byte("one")))
	assert.OK(t, remote.Do(func(c *websocket.Conn) { c.Send(websocket.Text, []byte("two")) }))
	assert.OK(t, remote.Send(websocket.Text, []byte("three")))
	l.expect(text("one"), text("two"), text("three"))
	publish(t, &topic, text("four"))
	assert.OK(t, remote.Close(4000, "five"))
	assert.ErrorIs(t, remote.Send(websocket.Text, nil), net.ErrClosed)
	l.expect(text("four"), closing(4000, "five"))

	l.expectOutcome(websocket.AbnormalClosure, websocket.ErrCloseTimeout)
	ran := false
	assert.OK(t, remote.Do(func(*websocket.Conn) { ran = true }))
	l.After(0, func() {})
	l.Until("the function", func() bool { return ran })
}

func TestSendContextWaitsForRoom(t *testing.T) {
	s := newSite(t)
	l := s.connect(websocket.Config{})
	l.peer.Pause(stream.Reading)
	remote := l.Remote()
	assert.OK(t, remote.Send(websocket.Binary, streamtest.Noise(1<<20)))
	s.pass(0)

	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- remote.SendContext(ctx, websocket.Text, []byte("never")) }()
	cancel()
	assert.ErrorIs(t, <-result, context.Canceled)
	go func() { result <- remote.SendContext(t.Context(), websocket.Text, []byte("never")) }()
	l.Abort(nil)
	s.pass(0)
	assert.ErrorIs(t, <-result, net.ErrClosed)
}

func TestSendersThatWaitedTogetherDoNotPassTheBacklog(t *testing.T) {
	const size = 600_000
	senders := unlessShort(16, 4)
	l, got := setup{Config: websocket.Config{MaxBacklog: size / 2}}.connect(newRig(t)), 0
	l.peer.OnData = func(in stream.Input) { got += in.Discard(in.Len()) }
	remote := l.Remote()
	var background sync.WaitGroup
	defer background.Wait()
	for range senders {
		background.Go(func() {
			for range 4 {
				assert.OK(t, remote.SendContext(t.Context(), websocket.Binary, streamtest.Noise(size)))
			}
		})
	}
	l.Until("all messages", func() bool { return got == 4*senders*(10+size) || l.outcome != nil })
}

func TestEchoOfACloseWaitsForWhatARemoteHasAccepted(t *testing.T) {
	l := newSite(t).connect(websocket.Config{})
	l.onMessage = func(c *websocket.Conn, kind websocket.Kind, data []byte) {
		assert.OK(t, c.Remote().Do(func(*websocket.Conn) {}))
		assert.OK(t, c.Remote().Send(kind, data))
	}
	l.send(text("last"), closing(1000, ""))
	l.expect(text("last"), closing(1000, ""))
	l.expectEOF()
	l.expectOutcome(1000, nil)
}
