package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/websocket"
)

func TestSocketEchoes(t *testing.T) {
	t.Parallel()
	for _, deflate := range []bool{false, true} {
		t.Run(fmt.Sprint("deflate=", deflate), func(t *testing.T) {
			eachScheme(t, func(t *testing.T, s server) {
				c := s.open("/ws")
				assert.Equal(t, "whether it deflates", strings.HasPrefix(c.extensions, "permessage-deflate"), deflate)
				for _, m := range samples() {
					c.send(m).want(m)
				}
				assert.OK(t, c.Close(4000, "done"))
				c.wantClose(4000)
			}, fmt.Sprint("-deflate=", deflate))
		})
	}
}

func TestRoomReachesEveryMemberOnEveryLoop(t *testing.T) {
	eachScheme(t, func(t *testing.T, s server) {
		var members []*socket
		say := func(sender *socket, m message) {
			t.Helper()
			sender.send(m)
			for _, member := range members {
				member.want(m)
			}
		}
		outsider := s.open("/ws")
		for i := range 6 { // two for each loop, of which one deflates
			members = append(members, dialSocket(t, s.socketURL("/room"), websocket.Config{Deflate: i%2 == 0}))
			say(members[i], text(fmt.Sprint("hello from ", i)))
		}
		assert.OK(t, members[0].Close(websocket.NormalClosure, ""))
		members[0].wantClose(websocket.NormalClosure)
		members = members[1:]
		for i, m := range samples() {
			say(members[i%len(members)], m)
		}
		outsider.send(text("alone")).want(text("alone"))
	}, "-loops", "3", "-deflate")
}

func TestMessagesAreLimited(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		limit int
		args  []string
	}{
		"by default":      {1 << 20, nil},
		"lower":           {1000, []string{"-max-message", "1000"}},
		"higher":          {2 << 20, []string{"-max-message", "2097152"}},
		"after inflating": {1000, []string{"-max-message", "1000", "-deflate"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, longest := start(t, "http", c.args...), text(strings.Repeat("a", c.limit))
			for _, path := range []string{"/ws", "/room"} {
				client := s.open(path)
				client.send(longest).want(longest)
				client.send(text(longest.data + "a")).wantClose(websocket.MessageTooBig)
			}
		})
	}
}

func TestSocketsRefuseOtherSitesAndPlainRequests(t *testing.T) {
	t.Parallel()
	s := start(t, "http")
	for _, path := range []string{"/ws", "/room"} {
		for origin, status := range map[string]int{s.url: http.StatusSwitchingProtocols, "http://example.com": http.StatusForbidden} {
			reply := s.send("GET", path, nil, "Origin", origin, "Connection", "Upgrade", "Upgrade", "websocket",
				"Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA==")
			assert.Equal(t, path+" from "+origin, reply.StatusCode, status)
		}
		assert.Equal(t, path+" with no upgrade", s.send("GET", path, nil).StatusCode, http.StatusBadRequest)
	}
}

func TestChatPageIsServed(t *testing.T) {
	t.Parallel()
	reply := start(t, "http").send("GET", "/", nil)
	wantReply(t, reply, http.StatusOK, string(chatHTML))
	assert.Equal(t, "the type", reply.Header.Get("Content-Type"), "text/html; charset=utf-8")
}
