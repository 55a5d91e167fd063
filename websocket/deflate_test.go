package websocket_test

import (
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/websocket"
)

var deflating = websocket.Config{Deflate: true}

func deflated(f frame) frame { return frame{f.first | rsv1, deflate(f.payload)} }

// expectDeflated checks that the next frame is the compressed form of want.
func (l *link) expectDeflated(want frame) {
	l.T.Helper()
	got := l.next()
	assert.MustEqual(l.T, "the first byte", got.first, want.first|rsv1)
	assert.Equal(l.T, "whether it ends in the flush mark", strings.HasSuffix(got.payload, flushMark), false)
	assert.Equal(l.T, "the message", frame{want.first, inflate(got.payload)}, want)
}

func TestServerAnswersTheFirstOfferThatItCanKeep(t *testing.T) {
	const offer = "permessage-deflate"
	r := newRig(t)
	_, resp := ask(r, goodRequest+deflateField, websocket.Config{})
	assert.Equal(t, "the answer by default", resp.Header.Get("Sec-WebSocket-Extensions"), "")
	for offers, want := range map[string]string{
		offer:                              deflateTerms,
		deflateTerms:                       deflateTerms,
		offer + "; client_max_window_bits": deflateTerms,
		offer + ` ;client_max_window_bits = "10"`: deflateTerms,
		offer + "; server_max_window_bits=15":     deflateTerms + "; server_max_window_bits=15",
		offer + "; server_max_window_bits=14":     "",
		offer + "; server_max_window_bits":        "",
		offer + "; server_max_window_bits=015":    "",
		offer + "; client_max_window_bits=16":     "",
		offer + "; client_max_window_bits=":       "",
		offer + "; server_no_context_takeover=9":  "",
		offer + "; other":                         "",
		offer + ";":                               "",
		`other; a="b, permessage-deflate, c"`:     "",

		deflateTerms + "; client_no_context_takeover":          "",
		offer + "; server_max_window_bits=10, other, " + offer: deflateTerms,
		"other\r\n" + extensions + offer:                       deflateTerms,
	} {
		_, resp := ask(r, goodRequest+extensions+offers+"\r\n", deflating)
		assert.Equal(t, "the answer to "+offers, strings.Join(resp.Header.Values("Sec-WebSocket-Extensions"), "|"), want)
	}
}

func TestClientAcceptsOnlyAnAnswerThatItCanKeep(t *testing.T) {
	r, long := newRig(t), strings.Repeat("a", 600)
	for answer, ok := range map[string]bool{
		deflateTerms: true,
		"permessage-deflate; server_no_context_takeover": true,
		deflateTerms + "; server_max_window_bits=9":      true,
		"permessage-deflate; client_no_context_takeover": false,
		deflateTerms + "; client_max_window_bits=15":     false,
		deflateTerms + "; server_max_window_bits=7":      false,
		deflateTerms + "; server_no_context_takeover":    false,
		deflateTerms + "; other":                         false,
		deflateTerms + ", " + deflateTerms:               false,
		"other":                                          false,
	} {
		d := newLink(r, true).dial(websocket.DialConfig{Conn: deflating}).answer(goodResponse + extensions + answer + "\r\n\r\n")
		assert.Equal(t, "the offer", d.request.Header.Get("Sec-WebSocket-Extensions"), deflateTerms)
		assert.MustEqual(t, "whether it accepts "+answer, d.err == nil, ok)
		if ok {
			d.Send(websocket.Text, []byte(long))
			d.expectDeflated(text(long))
		}
	}

	declined := newLink(r, true).dial(websocket.DialConfig{Conn: deflating}).answer(goodResponse + "\r\n")
	declined.Send(websocket.Text, []byte(long))
	declined.expect(text(long))
}

func TestOnlyMessagesThatGainAreCompressed(t *testing.T) {
	inEveryWay(t, func(t *testing.T, s setup) {
		s.Deflate = true
		l := s.connect(newRig(t)).echo()
		for _, plain := range []frame{text(""), text(strings.Repeat("a", 511)), data(noise(3000))} {
			l.send(plain, deflated(plain))
			l.expect(plain, plain)
		}
		for _, long := range []frame{text(strings.Repeat("é", 256)), data(strings.Repeat("ab", unlessShort(1<<19, 40_000)))} {
			l.send(deflated(long), deflated(long))
			l.expectDeflated(long)
			l.expectDeflated(long)
		}
	})
}

func TestEveryFormOfCompressedMessageIsRead(t *testing.T) {
	const start = rsv1 | opText
	inEveryWay(t, func(t *testing.T, s setup) {
		s.Deflate = true
		l := s.connect(newRig(t))
		for _, c := range []struct { // the first six are the examples of RFC 7692, 7.2.3
			want   string
			frames []frame
		}{
			{"Hello", []frame{{fin | start, "\xf2\x48\xcd\xc9\xc9\x07\x00"}}},
			{"Hello", []frame{{start, "\xf2\x48\xcd"}, pong(""), {fin | opMore, "\xc9\xc9\x07\x00"}}},
			{"Hello", []frame{{fin | start, "\x00\x05\x00\xfa\xffHello\x00"}}},
			{"Hello", []frame{{fin | start, "\xf3\x48\xcd\xc9\xc9\x07\x00\x00"}}},
			{"Hello", []frame{{fin | start, "\xf2\x48\x05\x00\x00\x00\xff\xff\xca\xc9\xc9\x07\x00"}}},
			{"", []frame{{fin | start, "\x00"}}},
			{"", []frame{{fin | start, ""}}},
			{"Hello", []frame{{fin | start, "\xf3\x48\xcd\xc9\xc9\x07\x00"}}},
			{"HelloHello", []frame{{fin | start, "\xf3\x48\xcd\xc9\xc9\x07\x00\xf2\x00\x11\x00\x00"}}}, // it refers to before a final block
		} {
			l.send(c.frames...)
			l.expectMessages(text(c.want))
		}
	})
}

func TestBadCompressedMessageFailsTheConnection(t *testing.T) {
	const whole = fin | rsv1 | opBinary
	inEveryWay(t, func(t *testing.T, s setup) {
		s.Deflate, s.MaxMessage = true, 5000
		r := newRig(t)
		check := func(code websocket.Code, err error, frames ...frame) {
			t.Helper()
			l := s.connect(r)
			l.send(deflated(data(strings.Repeat("Hello", 1000))))
			l.expectMessages(data(strings.Repeat("Hello", 1000)))
			l.send(frames...)
			l.expectFailure(code, err)
		}
		check(1002, websocket.ErrProtocol, frame{rsv1 | opText, ""}, frame{fin | rsv1 | opMore, "\x00"})
		check(1002, websocket.ErrProtocol, frame{fin | rsv1 | opPing, ""})
		check(1007, websocket.ErrProtocol, frame{whole, "\xff\xff\xff"})
		check(1007, websocket.ErrProtocol, frame{whole, "\x00\x20\x00\xdf\xffHello"}) // a block is cut short
		check(1007, websocket.ErrProtocol, frame{whole, "\x01\x07\x00\xf8\xffHello"}) // and a final one
		check(1007, websocket.ErrProtocol, frame{whole, "\xf2\x00\x11\x00\x00"})      // it refers to the last message
		check(1007, websocket.ErrProtocol, frame{whole, strings.Repeat("\x03\x00", 1025)})
		check(1007, websocket.ErrProtocol, deflated(text("\xff")))
		check(1009, websocket.ErrTooLarge, deflated(data(strings.Repeat("a", 5001))))
	})
}

func TestMessageThatInflatesToAGiBIsRefusedInLittleMemory(t *testing.T) {
	mebibyte := deflate(strings.Repeat("\x00", 1<<20)) + flushMark
	bomb := frame{fin | rsv1 | opBinary, strings.Repeat(mebibyte, 1024) + "\x00"}
	l := newSite(t).connect(websocket.Config{Deflate: true, MaxMessage: 2 << 20})
	if len(bomb.payload) > 2<<20 {
		t.Fatalf("the message has %d bytes, and would be refused for that", len(bomb.payload))
	}
	l.send(bomb)
	if used := assert.Allocated(func() { l.expectFailure(websocket.MessageTooBig, websocket.ErrTooLarge) }); used > 20<<20 {
		t.Errorf("it took %d bytes", used)
	}
}

func TestInflatingTakesTurnsWithOtherConnections(t *testing.T) {
	s := newSite(t)
	heavy, light := s.connect(deflating), s.connect(deflating)
	long, count := deflated(data(strings.Repeat("\x00", 1<<20))), 0
	heavy.handler.Message = func(*websocket.Conn, websocket.Kind, []byte) {
		if count++; count == 1 {
			light.send(text("small"))
		}
	}
	for range 12 {
		heavy.send(long)
	}
	heavy.send(closing(1000, ""))
	heavy.peer.CloseWrite()
	light.expectMessages(text("small"))
	if count > 4 {
		t.Errorf("%d MiB were inflated first", count)
	}
	heavy.expectOutcome(1000, nil)
	assert.Equal(t, "the messages", count, 12)
}
