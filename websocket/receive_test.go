package websocket_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/websocket"
)

func TestMessagesOfEveryFormOfLength(t *testing.T) {
	inEveryWay(t, func(t *testing.T, s setup) {
		l := s.connect(streamtest.NewFastRig(t, eddy.Config{})).echo()
		sizes := []int{0, 1, 7, 8, 63, 64, 125, 126, 127, 2048, 2049}
		if s.stream.MaxRead == 0 {
			sizes = append(sizes, 65535, 65536, unlessShort(1<<20, 300_000))
		}
		for _, n := range sizes {
			frames := []frame{data(noise(n)), text(strings.Repeat("é", n/2) + strings.Repeat("!", n%2))}
			l.send(frames...)
			l.expect(frames...)
			l.expectMessages(frames...)
		}
	})
}

func TestLongestHeaderMaySplitAnywhere(t *testing.T) {
	inBothRoles(t, func(t *testing.T, s setup) {
		l, long := s.connect(newRig(t)), data(noise(1<<16))
		encoded := long.encode(!s.client)
		for i := range 16 {
			l.peer.Write(encoded[i : i+1])
			l.Settle()
		}
		l.peer.Write(encoded[16:])
		l.expectMessages(long)
	})
}

func TestFragmentsMakeOneMessageAndControlFramesDoNotWait(t *testing.T) {
	inEveryWay(t, func(t *testing.T, s setup) {
		l := s.connect(newRig(t))
		l.send(frame{opText, ""}, frame{opMore, "a\xe2"}, ping("one"), pong("stray"), frame{opMore, ""}, frame{opMore, "\x82"}, ping(noise(125)))
		l.expect(pong("one"), pong(noise(125)))
		l.expectMessages()
		l.send(frame{opMore, "\xacb"}, frame{fin | opMore, ""}, frame{opBinary, ""}, frame{fin | opMore, ""}, ping(""))
		l.expect(pong(""))
		l.expectMessages(text("a€b"), data(""))
	})
}

func TestConnectionsOfALoopKeepTheirFragmentsApart(t *testing.T) {
	s := newSite(t)
	a, b := s.connect(websocket.Config{}), s.connect(websocket.Config{})
	a.send(frame{opText, "a1"})
	b.send(data("whole"), frame{opBinary, "b1"})
	s.pass(0)
	a.send(frame{fin | opMore, "a2"})
	b.send(frame{fin | opMore, "b2"})
	a.expectMessages(text("a1a2"))
	b.expectMessages(data("whole"), data("b1b2"))
}

func TestBadFrameFailsTheConnection(t *testing.T) {
	const protocol, invalid = websocket.ProtocolError, websocket.InvalidData
	cases := map[string]struct {
		code   websocket.Code
		frames []frame
	}{
		"RSV1 without deflate":       {protocol, []frame{{fin | rsv1 | opText, deflate("a")}}},
		"RSV2":                       {protocol, []frame{{fin | 0x20 | opText, "a"}}},
		"RSV3":                       {protocol, []frame{{fin | 0x10 | opPing, ""}}},
		"fragmented ping":            {protocol, []frame{{opPing, "a"}}},
		"fragmented close":           {protocol, []frame{{opClose, ""}}},
		"long pong":                  {protocol, []frame{pong(noise(126))}},
		"long close":                 {protocol, []frame{closing(1000, strings.Repeat("a", 124))}},
		"stray continuation":         {protocol, []frame{{fin | opMore, "a"}}},
		"message in a message":       {protocol, []frame{{opText, ""}, text("a")}},
		"close of one byte":          {protocol, []frame{{fin | opClose, "\x03"}}},
		"surrogate":                  {invalid, []frame{text("a\xed\xa0\x80")}},
		"overlong character":         {invalid, []frame{text("\xc0\xaf")}},
		"cut character":              {invalid, []frame{text("a\xe2\x82")}},
		"cut character in fragments": {invalid, []frame{{opText, "a\xe2"}, {fin | opMore, ""}}},
		"reason that is not text":    {invalid, []frame{closing(1000, "\xff")}},
	}
	inEveryWay(t, func(t *testing.T, s setup) {
		r := newRig(t)
		check := func(code websocket.Code, frames ...frame) {
			l := s.connect(r).echo()
			l.send(append(append([]frame{text("before")}, frames...), ping(""), text("after"))...)
			l.expect(text("before"))
			l.messages = l.messages[1:]
			l.expectFailure(code, websocket.ErrProtocol)
		}
		for name, c := range cases {
			t.Log(name)
			check(c.code, c.frames...)
		}
		for _, op := range []byte{3, 7, 11, 15} {
			check(protocol, frame{fin | op, ""})
		}
		for _, code := range []websocket.Code{0, 999, 1004, 1005, 1006, 1015, 2999, 5000} {
			check(protocol, closing(code, ""))
		}
	})
}

func TestBadHeaderFailsTheConnection(t *testing.T) {
	inEveryWay(t, func(t *testing.T, s setup) {
		r := newRig(t)
		headers := [][]byte{
			{fin | opBinary, 126, 0, 125},
			{fin | opBinary, 127, 0, 0, 0, 0, 0, 0, 0xff, 0xff},
			{fin | opBinary, 127, 0x80, 0, 0, 0, 0, 1, 0, 0},
		}
		for i := 0; i < len(headers) && !s.client; i++ {
			headers[i][1] |= 0x80
		}
		for _, bad := range append(headers, text("wrongly masked").encode(s.client)) {
			l := s.connect(r)
			l.peer.Write(bad)
			l.expectFailure(websocket.ProtocolError, websocket.ErrProtocol)
		}
	})
}

func TestTextFailsAsTheBadByteArrives(t *testing.T) {
	inEveryWay(t, func(t *testing.T, s setup) {
		r := newRig(t)
		for _, start := range []string{"ok\xff", "ok\xf4\x90", "ok\xed\xa0", "\xe0\x9f", "\xf0\x9f\x98a", "é\x80"} {
			l := s.connect(r)
			encoded := text(start + "0123456789").encode(!s.client)
			l.peer.Write(encoded[:len(encoded)-10])
			l.expectFailure(websocket.InvalidData, websocket.ErrProtocol)
		}
	})
}

func TestMessageLimitCoversAllFragments(t *testing.T) {
	inEveryWay(t, func(t *testing.T, s setup) {
		s.MaxMessage = 100
		l := s.connect(newRig(t))
		l.send(frame{opBinary, noise(60)}, ping(noise(125)), frame{fin | opMore, noise(40)})
		l.expect(pong(noise(125)))
		l.expectMessages(data(noise(60) + noise(40)))

		last := frame{fin | opMore, noise(41)}.encode(!s.client)
		l.send(frame{opBinary, noise(60)})
		l.peer.Write(last[:len(last)-41]) // the header is enough
		l.expectFailure(websocket.MessageTooBig, websocket.ErrTooLarge)
	})
}

func TestMessageLimitIsOneMiBByDefault(t *testing.T) {
	l := newSite(t).connect(websocket.Config{})
	l.peer.Write(data(noise(1<<20 + 1)).encode(true)[:14])
	l.expectFailure(websocket.MessageTooBig, websocket.ErrTooLarge)
}

func TestPartialMessagesShareTheLoopsMemory(t *testing.T) {
	s := newSite(t)
	begin := func(n int) *link {
		l := pair(newLink(s.Rig, false), websocket.Config{}, stream.Config{MaxLoopMemory: 1 << 20})
		for range n / 50_000 {
			l.send(frame{map[bool]byte{true: opBinary}[l.key == ""], noise(50_000)}, ping(""))
			l.next()
		}
		return l
	}
	first, second, small := begin(500_000), begin(500_000), begin(50_000)
	small.send(frame{opMore, noise(50_000)})
	small.expectFailure(websocket.TryAgainLater, stream.ErrMemoryLimit)

	first.peer.Abort(nil)
	second.send(frame{fin | opMore, ""})
	second.expectMessages(data(strings.Repeat(noise(50_000), 10)))
	for _, l := range []*link{begin(500_000), begin(500_000)} { // both have given theirs back
		assert.Equal(t, "whether it takes no more", l.Full(), false)
	}
}

func TestPauseHoldsMessagesThatHaveArrived(t *testing.T) {
	inEveryWay(t, func(t *testing.T, s setup) {
		l := s.connect(newRig(t))
		l.onMessage = func(c *websocket.Conn, _ websocket.Kind, _ []byte) { c.Pause() }
		l.send(text("0"), text("1"), text("2"), closing(1000, ""))
		l.peer.CloseWrite()
		for i := range 3 {
			l.expectMessages(text(fmt.Sprint(i)))
			l.Settle()
			l.expectMessages()
			l.Resume()
		}
		l.expect(closing(1000, ""))
		l.expectOutcome(1000, nil)
	})
}

func TestPeerThatTakesNoRepliesIsNotRead(t *testing.T) {
	for request, reply := range map[frame]frame{ping(noise(125)): pong(noise(125)), data(noise(125)): data(noise(125))} {
		count := unlessShort(20_000, 8000)
		s := newSite(t)
		l := s.connect(websocket.Config{}).echo()
		l.peer.Pause(stream.Reading)
		for range count {
			l.send(request)
		}
		s.pass(0)
		if l.Buffered() > 300<<10 || l.peer.Buffered() == 0 {
			t.Fatalf("%d bytes of replies wait, and %d of requests", l.Buffered(), l.peer.Buffered())
		}
		l.peer.Resume(stream.Reading)
		l.peer.AwaitText(strings.Repeat(string(reply.encode(false)), count))
	}
}

func TestMessageHasNoRoomToAppendTo(t *testing.T) {
	inEveryWay(t, func(t *testing.T, s setup) {
		l := s.connect(newRig(t))
		l.onMessage = func(_ *websocket.Conn, _ websocket.Kind, data []byte) {
			assert.Equal(t, "the capacity", cap(data), len(data))
		}
		l.send(text("one"), frame{opText, "tw"}, frame{fin | opMore, "o"})
		l.expectMessages(text("one"), text("two"))
	})
}

func TestReadMarksOfTheStreamHideNoFrame(t *testing.T) {
	inBothRoles(t, func(t *testing.T, s setup) {
		r := newRig(t)
		for _, s.stream = range []stream.Config{{ReadLow: 20}, {ReadHigh: 20}, {ReadHigh: 200}} {
			l := s.connect(r).echo()
			l.send(ping(noise(125)), data(noise(5000)))
			l.expect(pong(noise(125)), data(noise(5000)))
			l.send(text(""))
			l.expect(text(""))
		}
	})
}
