package websocket_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/websocket"
)

func publish(t *testing.T, topic *websocket.Topic, frames ...frame) {
	t.Helper()
	for _, f := range frames {
		assert.OK(t, topic.Publish(websocket.Kind(f.first&^fin), []byte(f.payload)))
	}
}

func TestEachMemberGetsTheFormThatItAgreedTo(t *testing.T) {
	var topic websocket.Topic
	r, members := newRig(t), map[*link]bool{}
	for _, s := range []setup{{}, {client: true}, {Config: deflating}, {client: true, Config: deflating}} {
		l := s.connect(r)
		l.Subscribe(&topic)
		l.Subscribe(&topic)
		members[l] = s.Deflate
	}
	assert.Equal(t, "the members", topic.Len(), 4)
	long := text(strings.Repeat("é", 50_000))
	publish(t, &topic, text("short"), long, data(""), data(noise(100_000)))
	for l, deflates := range members {
		l.expect(text("short"))
		if deflates {
			l.expectDeflated(long)
		} else {
			l.expect(long)
		}
		l.expect(data(""), data(noise(100_000)))
		l.peer.Close()
	}
	r.Until("the members to leave", func() bool { return topic.Len() == 0 })
}

// shortIterations end in the middle of a delivery.
var shortIterations = eddy.Config{MaxBatch: 1}

// Each member must get just what it would if every call took effect at once.
func TestTopicsAgreeWithAModel(t *testing.T) {
	for seed := range uint64(unlessShort(4, 1)) {
		random, s := rand.New(rand.NewPCG(seed, 0)), newSiteWith(t, shortIterations)
		var topics [3]websocket.Topic
		type member struct {
			*link
			in   [len(topics)]bool
			want []byte
		}
		members := make([]*member, 100) // more than are served in one turn
		for i := range members {
			members[i] = &member{link: s.connect(websocket.Config{})}
		}
		check := func(m *member) {
			m.Until("the close", func() bool { return len(m.peer.Got) >= len(m.want) })
			assert.MustEqual(t, fmt.Sprint("whether all came in order, with seed ", seed), string(m.peer.Got) == string(m.want), true)
		}
		closeAndCheck := func(m *member) {
			assert.OK(t, m.Close(1000, ""))
			m.want = append(m.want, closing(1000, "").encode(false)...)
			check(m)
		}
		for step := range 1500 {
			i, topic := random.IntN(len(members)), random.IntN(len(topics))
			m, f := members[i], data(fmt.Sprint(step, noise(random.IntN(1<<random.IntN(14)))))
			switch action := random.IntN(20); {
			case action < 8:
				m.Subscribe(&topics[topic])
				m.in[topic] = true
			case action < 9:
				m.Unsubscribe(&topics[topic])
				m.in[topic] = false
			case action < 10:
				assert.OK(t, m.Send(websocket.Binary, []byte(f.payload)))
				m.want = append(m.want, f.encode(false)...)
			case action < 14:
				publish(t, &topics[topic], f)
				for _, m := range members {
					if m.in[topic] {
						m.want = append(m.want, f.encode(false)...)
					}
				}
			case action < 19:
				assert.OK(t, s.RunNoWait())
			case step%2 == 0:
				m.Abort(nil) // it leaves in the middle of a delivery
				members[i] = &member{link: s.connect(websocket.Config{})}
			default:
				closeAndCheck(m)
				members[i] = &member{link: s.connect(websocket.Config{})}
			}
		}
		for _, m := range members {
			closeAndCheck(m)
		}
	}
}

func TestSlowMemberHoldsUpNobody(t *testing.T) {
	const count, size = 100, 100_000
	var topic websocket.Topic
	s := newSite(t)
	quick, dropped, skipping := s.connect(websocket.Config{}), s.connect(websocket.Config{}), s.connect(websocket.Config{SkipOnBacklog: true})
	for _, l := range []*link{dropped, quick, skipping} {
		l.Subscribe(&topic)
	}
	dropped.peer.Pause(stream.Reading)
	skipping.peer.Pause(stream.Reading)
	for i := range count {
		publish(t, &topic, data(noise(size+i)))
		quick.expect(data(noise(size + i)))
	}
	dropped.expectOutcome(websocket.AbnormalClosure, websocket.ErrBacklog)
	assert.Equal(t, "the members", topic.Len(), 2)

	waiting := skipping.Buffered()
	if waiting > 4<<20+2*size {
		t.Errorf("%d bytes wait for a member that skips", waiting)
	}
	skipping.peer.Resume(stream.Reading)
	s.pass(0)
	for i := 0; len(skipping.peer.Got) > 0; i++ {
		skipping.expect(data(noise(size + i)))
	}
	publish(t, &topic, text("next"))
	skipping.expect(text("next"))
}

func TestMembersShareOneCopy(t *testing.T) {
	var topic websocket.Topic
	s := newSite(t)
	var last *link
	for range 100 {
		last = s.connect(websocket.Config{})
		last.peer.Pause(stream.Reading)
		last.Subscribe(&topic)
	}
	message := streamtest.Noise(1 << 20)
	before := assert.LiveHeap()
	assert.OK(t, errors.Join(topic.Publish(websocket.Binary, message), topic.Publish(websocket.Binary, message)))
	s.pass(0)
	if grown := assert.LiveHeap() - before; grown > 4<<20 || last.Buffered() < 1<<20 {
		t.Errorf("the heap grew by %d, and %d bytes wait for a member", grown, last.Buffered())
	}
}

func TestPublishingIsRefusedWhileALoopIsFarBehind(t *testing.T) {
	var topic websocket.Topic
	s := newSite(t)
	l := s.connect(websocket.Config{MaxBacklog: 100 << 20})
	l.Subscribe(&topic)
	l.peer.OnData = func(in stream.Input) { in.Discard(in.Len()) }
	taken := 0
	for taken < 100 && topic.Publish(websocket.Binary, streamtest.Noise(1<<20)) == nil {
		taken++
	}
	assert.Equal(t, "the MiB that were taken", taken, 64)
	assert.ErrorIs(t, topic.Publish(websocket.Text, nil), eddy.ErrFull)
	s.pass(0)
	assert.OK(t, topic.Publish(websocket.Text, nil))
}

func TestPublishedMessageGoesBeforeTheAnswerToAClose(t *testing.T) {
	var topic websocket.Topic
	l := newSite(t).connect(websocket.Config{})
	l.Subscribe(&topic)
	l.onMessage = func(_ *websocket.Conn, kind websocket.Kind, data []byte) { assert.OK(t, topic.Publish(kind, data)) }
	l.send(text("bye"), closing(1000, ""))
	l.expect(text("bye"), closing(1000, ""))
}

func TestCallOnOneMemberPutsNoBurstIntoTheBacklogOfOthers(t *testing.T) {
	const count, size = 100, 60_000
	for name, call := range map[string]func(c *websocket.Conn, own, busy *websocket.Topic){
		"Send":        func(c *websocket.Conn, _, _ *websocket.Topic) { c.Send(websocket.Text, nil) },
		"Close":       func(c *websocket.Conn, _, _ *websocket.Topic) { c.Close(1000, "") },
		"Subscribe":   func(c *websocket.Conn, _, busy *websocket.Topic) { c.Subscribe(busy) },
		"Unsubscribe": func(c *websocket.Conn, own, _ *websocket.Topic) { c.Unsubscribe(own) },
	} {
		var own, busy websocket.Topic
		s, got := newSite(t), 0
		reader, caller := s.connect(websocket.Config{}), s.connect(websocket.Config{})
		reader.Subscribe(&busy)
		caller.Subscribe(&own)
		reader.peer.OnData = func(in stream.Input) { got += in.Discard(in.Len()) }
		for range count {
			assert.OK(t, busy.Publish(websocket.Binary, streamtest.Noise(size)))
		}
		call(caller.Conn, &own, &busy)
		s.pass(0)
		assert.Equal(t, "the bytes that a member got after another's "+name, got, count*(4+size))
	}
}

// Long lists of members and of topics are searched in other ways than short ones.
func TestManyConnectionsInManyTopics(t *testing.T) {
	s, topics, links := newSite(t), make([]websocket.Topic, 40), make([]*link, 40)
	for i := range links {
		links[i] = s.connect(websocket.Config{})
	}
	for range 2 {
		for _, l := range links {
			for i := range topics {
				l.Subscribe(&topics[i])
			}
		}
	}
	for i, l := range links {
		assert.Equal(t, "the members", topics[i].Len(), len(links))
		l.Unsubscribe(&topics[i])
		l.Unsubscribe(&topics[i])
		assert.Equal(t, "the members", topics[i].Len(), len(links)-1)
	}
	for i, l := range links {
		other := (i + 1) % len(topics)
		publish(t, &topics[i], text("not for it"))
		publish(t, &topics[other], text("for it"))
		l.Subscribe(&topics[i])
		assert.OK(t, l.Send(websocket.Text, []byte("its own")))
		l.expect(text("for it"), text("its own"))
		s.pass(0)
		for _, l := range links {
			l.peer.Forget()
		}
		assert.Equal(t, "the members", topics[i].Len(), len(links))
	}
}

func TestPublishedMessageGoesToAPeerThatHasHalfClosed(t *testing.T) {
	var topic websocket.Topic
	l := newSite(t).connect(websocket.Config{})
	l.Subscribe(&topic)
	l.onMessage = func(_ *websocket.Conn, kind websocket.Kind, data []byte) { assert.OK(t, topic.Publish(kind, data)) }
	l.send(text("bye"))
	l.peer.CloseWrite()
	l.expect(text("bye"))
}

func TestMembersMayLeaveOrSendInTheMiddleOfADelivery(t *testing.T) {
	var topic websocket.Topic
	s, links := newSiteWith(t, shortIterations), make([]*link, 100)
	for i := range links {
		links[i] = s.connect(websocket.Config{})
		links[i].Subscribe(&topic)
	}
	publish(t, &topic, text("once"))
	first, last := links[0], links[len(links)-1]
	s.Until("the first turn", func() bool { return last.Buffered()+last.peer.Input().Len()+len(last.peer.Got) > 0 })
	assert.MustEqual(t, "what the member of the last turn has got", first.Buffered()+len(first.peer.Got), 0)
	for i, l := range links {
		assert.OK(t, l.Send(websocket.Text, []byte("after")))
		if i%4 != 0 {
			l.Unsubscribe(&topic)
		}
	}
	s.pass(0)
	for _, l := range links {
		l.expect(text("once"), text("after"))
		assert.Equal(t, "what is left", string(l.peer.Got), "")
	}
}
