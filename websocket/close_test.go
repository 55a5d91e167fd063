package websocket_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/web"
	"example.com/eddy/websocket"
)

// endTCP checks that a server ends TCP first, and that a client waits for that.
func (l *link) endTCP() {
	l.T.Helper()
	if l.client {
		l.Settle()
		assert.Equal(l.T, "whether the client has ended TCP", l.peerAtEnd(), false)
		l.peer.CloseWrite()
	}
	l.expectEOF()
}

func TestCloseIsEchoedOnce(t *testing.T) {
	inEveryWay(t, func(t *testing.T, s setup) {
		r := newRig(t)
		for _, code := range []websocket.Code{1000, 1003, 1007, 1014, 3000, 4999} {
			l, reason := s.connect(r).echo(), strings.Repeat("€", 41)
			l.send(text("before"), frame{opText, "cut"}, closing(code, reason), closing(1001, ""), ping(""), text("after"))
			l.expect(text("before"), closing(code, reason))
			assert.ErrorIs(t, l.Send(websocket.Text, nil), net.ErrClosed)
			l.endTCP()
			assert.Equal(t, "the reason", l.expectOutcome(code, nil).Reason, reason)
			l.expectMessages(text("before"))
		}
	})
}

func TestEmptyCloseIsReportedAs1005AndEchoedEmpty(t *testing.T) {
	inEveryWay(t, func(t *testing.T, s setup) {
		l := s.connect(newRig(t))
		l.send(frame{fin | opClose, ""})
		l.expect(frame{fin | opClose, ""})
		l.endTCP()
		l.expectOutcome(websocket.NoStatus, nil)
	})
}

func TestEndWithoutACloseIsReportedAs1006(t *testing.T) {
	inEveryWay(t, func(t *testing.T, s setup) {
		r, cut := newRig(t), text("cut").encode(!s.client)
		for _, rest := range [][]byte{nil, cut[:1], cut[:len(cut)-1]} {
			l := s.connect(r).echo()
			l.send(text("whole"))
			l.peer.Write(rest)
			l.peer.CloseWrite()
			l.expect(text("whole"))
			l.expectEOF()
			l.expectOutcome(websocket.AbnormalClosure, io.ErrUnexpectedEOF)
			l.expectMessages(text("whole"))
		}
	})
}

func TestCloseFollowsTheOutputAndWaitsForThePeers(t *testing.T) {
	inEveryWay(t, func(t *testing.T, s setup) {
		l := s.connect(newRig(t))
		assert.OK(t, l.Send(websocket.Binary, streamtest.Noise(3<<20)))
		l.Pause()
		assert.OK(t, errors.Join(l.Close(4000, "mine"), l.Close(4001, "again")))
		assert.ErrorIs(t, l.Send(websocket.Text, nil), net.ErrClosed)
		assert.Equal(t, "whether it takes no more", l.Full(), true)
		l.expect(data(noise(3<<20)), closing(4000, "mine"))
		l.send(text("unwanted"), ping(""), closing(4002, "yours"))
		l.endTCP()
		assert.Equal(t, "the reason", l.expectOutcome(4002, nil).Reason, "yours")
		l.expectMessages()
	})
}

func TestCloseInACallbackStopsTheMessagesBehindIt(t *testing.T) {
	l := newSite(t).connect(websocket.Config{})
	l.onMessage = func(c *websocket.Conn, _ websocket.Kind, _ []byte) { c.Close(websocket.PolicyViolation, "") }
	l.send(text("one"), text("two"), closing(1000, ""))
	l.expect(closing(websocket.PolicyViolation, ""))
	l.expectEOF()
	l.expectOutcome(1000, nil)
	l.expectMessages(text("one"))
}

func TestInvalidCloseDoesNothing(t *testing.T) {
	l := newSite(t).connect(websocket.Config{}).echo()
	for _, closeWith := range []func(websocket.Code, string) error{l.Close, l.Remote().Close} {
		for _, code := range []websocket.Code{0, 999, 1004, 1005, 1006, 1015, 2999, 5000} {
			assert.ErrorIs(t, closeWith(code, "why"), websocket.ErrInvalid)
		}
		assert.ErrorIs(t, closeWith(1000, "\xff"), websocket.ErrInvalid)
		assert.ErrorIs(t, closeWith(1000, strings.Repeat("a", 124)), websocket.ErrInvalid)
	}
	l.send(text("open"))
	l.expect(text("open"))
}

func TestWaitForThePeersCloseIsBounded(t *testing.T) {
	s := newSite(t)
	l := s.connect(websocket.Config{})
	assert.OK(t, l.Close(1000, ""))
	l.expect(closing(1000, ""))
	for range 4 {
		s.pass(time.Second)
		l.send(text("not a close"))
	}
	s.pass(time.Second - 1)
	assert.Equal(t, "whether it has given up", l.peerAtEnd(), false)
	s.pass(50 * time.Millisecond)
	assert.Equal(t, "whether it has given up", l.peerAtEnd(), true)
	assert.ErrorIs(t, l.expectOutcome(websocket.AbnormalClosure, websocket.ErrCloseTimeout).Err, os.ErrDeadlineExceeded)
}

func TestClientsWaitForTheEndOfTCPIsBounded(t *testing.T) {
	l := setup{client: true, Config: websocket.Config{CloseTimeout: 10 * time.Millisecond}}.connect(newRig(t))
	l.send(closing(1000, ""))
	l.expect(closing(1000, ""))
	l.expectEOF()
	l.expectOutcome(1000, nil)
}

func TestCloseWaitsForASlowReaderButNotForAStalledOne(t *testing.T) {
	s := newSite(t)
	slow, stalled := s.connect(websocket.Config{}), s.connect(websocket.Config{})
	for _, l := range []*link{slow, stalled} {
		l.peer.SetReadMarks(0, 100_000)
		l.peer.Hoard()
		assert.OK(t, errors.Join(l.Send(websocket.Binary, streamtest.Noise(2<<20)), l.Close(1000, "")))
	}
	for slow.Buffered() > 0 {
		s.pass(20 * time.Second)
		slow.peer.Take(100_000)
		s.pass(0)
	}
	slow.peer.OnData = nil
	slow.peer.Take(100_000)
	slow.expect(data(noise(2<<20)), closing(1000, ""))
	slow.send(closing(1000, ""))
	slow.expectOutcome(1000, nil)
	if outcome := stalled.expectOutcome(websocket.AbnormalClosure, websocket.ErrCloseTimeout); streamtest.Unsent(outcome.Err) == 0 {
		t.Errorf("%v does not say that output was lost", outcome.Err)
	}
}

func TestPeerHasTheWholeCloseTimeoutOnceABacklogHasGone(t *testing.T) {
	for _, late := range []time.Duration{4 * time.Second, 9 * time.Second} {
		s := newSite(t)
		l := s.connect(websocket.Config{})
		l.peer.Pause(stream.Reading)
		assert.OK(t, errors.Join(l.Send(websocket.Binary, streamtest.Noise(1<<20)), l.Close(1000, "")))
		for range late / time.Second {
			s.pass(time.Second)
		}
		l.peer.Resume(stream.Reading)
		l.expect(data(noise(1<<20)), closing(1000, ""))
		s.pass(4 * time.Second)
		l.send(closing(1000, ""))
		l.expectOutcome(1000, nil)
	}
}

func TestPeerNeedNotWaitForTheEchoOfItsClose(t *testing.T) {
	inBothRoles(t, func(t *testing.T, s setup) {
		for _, reply := range []bool{false, true} {
			l := s.connect(newRig(t))
			l.onMessage = func(c *websocket.Conn, kind websocket.Kind, data []byte) {
				if l.peer.Abort(nil); reply {
					c.Send(kind, data)
				}
				time.Sleep(5 * time.Millisecond) // for the reset to arrive
			}
			l.send(text("bye"), closing(websocket.GoingAway, ""))
			l.Until("Closed", func() bool { return l.outcome != nil })
			if l.outcome.Code != websocket.GoingAway || (l.outcome.Err != nil) != reply {
				t.Errorf("the outcome is %+v; a reply was lost: %t", l.outcome, reply)
			}
		}
	})
}

func TestAbortEndsWithTheGivenError(t *testing.T) {
	s := newSite(t)
	for given, want := range map[error]error{nil: stream.ErrAborted, os.ErrPermission: os.ErrPermission} {
		l := s.connect(websocket.Config{})
		l.onMessage = func(c *websocket.Conn, _ websocket.Kind, _ []byte) { c.Abort(given) }
		l.send(text("one"), text("two"))
		l.expectOutcome(websocket.AbnormalClosure, want)
		l.expectMessages(text("one"))
		l.peer.Await("closed")
		assert.Equal(t, "what the peer got", string(l.peer.Got), "")
	}
}

func TestShutdownSends1001AndTakesTheLastMessages(t *testing.T) {
	l := setup{}.connect(newRig(t))
	ended := false
	l.server.BeginShutdown(time.Minute, func(err error) {
		assert.OK(t, err)
		ended = true
	})
	l.expect(closing(websocket.GoingAway, ""))
	l.send(text("last"), closing(websocket.GoingAway, ""))
	l.expectEOF()
	l.expectOutcome(websocket.GoingAway, nil)
	l.expectMessages(text("last"))
	l.Until("the shutdown", func() bool { return ended })
}

func TestClosingTheLoopRunsClosed(t *testing.T) {
	inBothRoles(t, func(t *testing.T, s setup) {
		l := s.connect(streamtest.NewRig(t, assert.Must(eddy.New(eddy.Config{}))))
		assert.OK(t, l.Rig.Close())
		if l.outcome == nil || l.outcome.Code != websocket.AbnormalClosure || l.outcome.Err == nil {
			t.Errorf("the outcome is %+v", l.outcome)
		}
	})
}

func TestUpgradeDuringAShutdownIsClosedWith1001(t *testing.T) {
	l := newLink(newRig(t), false)
	var upgrade func()
	l.request(goodRequest+"\r\n", stream.Config{}, func(w web.Writer, r web.Request) {
		upgrade = func() { l.upgrader(websocket.Config{})(w, r) }
	})
	l.Until("the request", func() bool { return upgrade != nil })
	l.server.BeginShutdown(time.Minute, nil)
	l.Settle()
	upgrade()
	assert.MustEqual(t, "the status", l.response().StatusCode, 101)
	l.expect(closing(websocket.GoingAway, ""))
	l.send(closing(websocket.GoingAway, ""))
	l.expectEOF()
	l.expectOutcome(websocket.GoingAway, nil)
}

func TestClosingTheLoopSendsWhatWasAccepted(t *testing.T) {
	var topic websocket.Topic
	r := streamtest.NewRig(t, assert.Must(eddy.New(eddy.Config{})))
	l := newLink(r, false)
	server := assert.Must(web.Listen(r.Loop, "tcp", "127.0.0.1:0", l.upgrader(websocket.Config{}), web.Config{}))
	peer := assert.Must(net.Dial("tcp", server.Addr().String()))
	defer peer.Close()
	assert.Must(io.WriteString(peer, goodRequest+"\r\n"))
	l.Until("Open", func() bool { return l.opened })
	l.Subscribe(&topic)
	publish(t, &topic, text("published"))
	assert.OK(t, l.Remote().Send(websocket.Text, []byte("remote")))
	assert.OK(t, r.Close())
	got := string(assert.Must(io.ReadAll(peer)))
	if !strings.Contains(got, "published") || !strings.Contains(got, "remote") || topic.Len() != 0 {
		t.Errorf("the peer got %q, and the topic has %d members", got, topic.Len())
	}
}

func TestCodesAndKindsPrintTheirNames(t *testing.T) {
	assert.Equal(t, "the text", fmt.Sprint(websocket.Text, websocket.Binary, websocket.Kind(7)), "text binary Kind(7)")
	assert.Equal(t, "the text", fmt.Sprint(websocket.GoingAway, websocket.Code(4000)), "1001 (going away) 4000")
}
