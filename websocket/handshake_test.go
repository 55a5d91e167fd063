package websocket_test

import (
	"context"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/web"
	"example.com/eddy/websocket"
)

// ask sends a request, to which it adds the empty line, to a server that upgrades.
func ask(r *streamtest.Rig, request string, config websocket.Config) (*link, *http.Response) {
	r.T.Helper()
	l := newLink(r, false)
	var err error
	l.request(request+"\r\n", stream.Config{}, func(w web.Writer, r web.Request) {
		l.Conn, err = websocket.Upgrade(w, r, &l.handler, config)
	})
	resp := l.response()
	if resp.StatusCode/100 == 4 {
		assert.ErrorIs(r.T, err, websocket.ErrHandshake)
		l.peer.Await("eof")
	}
	assert.Equal(r.T, "whether there is a connection", l.Conn != nil, resp.StatusCode == 101)
	return l, resp
}

func TestUpgradeChecksTheRequest(t *testing.T) {
	r, key := newRig(t), "Sec-WebSocket-Key: "+sampleKey+"\r\n"
	for _, c := range []struct {
		old, new string
		status   int
		cause    string
	}{
		{"", "", 101, ""},
		{upgradeFields, "upgrade: h2c, WebSocket\r\nCONNECTION: keep-alive ,\tUPGRADE\r\n", 101, ""},
		{upgradeFields, "Connection: keep-alive\r\n" + upgradeFields, 101, ""},
		{key, "sec-websocket-key:  " + sampleKey + " \r\nContent-Length: 0\r\n", 101, ""},
		{"GET", "POST", 400, "GET"},
		{"1.1", "1.0", 400, "HTTP/1.1"},
		{key, key + "Content-Length: 1\r\n", 400, "body"},
		{key, key + "Transfer-Encoding: chunked\r\n", 400, "body"},
		{"Upgrade: websocket", "Upgrade: websockets", 400, "upgrade"},
		{"Connection: Upgrade", "Connection: keep-alive", 400, "upgrade"},
		{key, "", 400, "key"},
		{key, key + key, 400, "key"},
		{sampleKey, base64.StdEncoding.EncodeToString(streamtest.Noise(17)), 400, "key"},
		{sampleKey, base64.StdEncoding.EncodeToString(streamtest.Noise(15)), 400, "key"},
		{sampleKey, "*" + sampleKey[1:], 400, "key"},
		{"Version: 13", "Version: 8", 426, "13"},
		{"Sec-WebSocket-Version: 13\r\n", "", 426, "13"},
	} {
		t.Logf("%q for %q", c.new, c.old)
		l, resp := ask(r, strings.Replace(goodRequest, c.old, c.new, 1), websocket.Config{})
		assert.MustEqual(t, "the status", resp.StatusCode, c.status)
		assert.Equal(t, "whether the body names the cause", strings.Contains(string(l.peer.Got), c.cause), true)
		switch c.status {
		case 101:
			assert.Equal(t, "the accept value", resp.Header.Get("Sec-WebSocket-Accept"), sampleAccept)
			assert.Equal(t, "Upgrade", resp.Header.Get("Upgrade"), "websocket")
			assert.Equal(t, "Connection", strings.ToLower(resp.Header.Get("Connection")), "upgrade")
		case 426:
			assert.Equal(t, "the version", resp.Header.Get("Sec-WebSocket-Version"), "13")
		}
	}
}

func TestOriginMustBeTheHost(t *testing.T) {
	r := newRig(t)
	config := websocket.Config{AllowOrigin: func(origin string) bool { return origin == "https://friend.test" }}
	for _, c := range []struct {
		host, origin string
		status       int
	}{
		{"site.test", "http://site.test", 101},
		{"site.test", "HTTPS://Site.Test:443", 101},
		{"site.test:80", "http://site.test", 101},
		{"[::1]:8080", "http://[::1]:8080", 101},
		{"site.test", "null", 403},
		{"site.test", "", 403},
		{"site.test", "site.test", 403},
		{"site.test", "http://site.test:443", 403},
		{"site.test:8080", "http://site.test", 403},
		{"site.test", "http://site.test.other.test", 403},
		{"site.test", "http://site.test@other.test", 403},
		{"site.test", "http://ſite.test", 403},
		{"site.test", "http://site.test\r\nOrigin: http://other.test", 403},
	} {
		for _, config := range []websocket.Config{{}, config} {
			_, resp := ask(r, strings.Replace(goodRequest, "site.test", c.host+"\r\nOrigin: "+c.origin, 1), config)
			assert.Equal(t, "the status for "+c.origin+" at "+c.host, resp.StatusCode, c.status)
		}
	}
	for status, config := range map[int]websocket.Config{403: {}, 101: config} {
		_, resp := ask(r, goodRequest+"Origin: https://friend.test\r\n", config)
		assert.Equal(t, "the status for a friend", resp.StatusCode, status)
	}
}

func TestServerTakesItsBestSubprotocol(t *testing.T) {
	r := newRig(t)
	for offer, want := range map[string]string{"v1": "v1", "v1, v2": "v2", "x,,v1\r\nSec-WebSocket-Protocol: v2": "v2", "V2": "", "": ""} {
		l, resp := ask(r, goodRequest+"Sec-WebSocket-Protocol: "+offer+"\r\n", websocket.Config{Subprotocols: []string{"v2", "v1"}})
		assert.Equal(t, "the answer to "+offer, strings.Join(resp.Header.Values("Sec-WebSocket-Protocol"), "|"), want)
		assert.Equal(t, "the subprotocol", l.Subprotocol(), want)
	}
}

func TestUpgradeMayComeLaterAndKeepsFieldsAndEarlyFrames(t *testing.T) {
	type user string
	l := newLink(newRig(t), false).echo()
	who := user("ann")
	l.request(goodRequest+"\r\n"+string(text("early").encode(true)), stream.Config{}, func(w web.Writer, r web.Request) {
		r.Loop().After(time.Millisecond, func() {
			assert.OK(t, w.AddHeader("Set-Cookie", "a=b"))
			l.upgrader(websocket.Config{})(w, r)
			assert.Equal(t, "whether Open has run", l.opened, false)
			websocket.SetValue(l.Conn, &who)
			_, err := websocket.Upgrade(w, r, &l.handler, websocket.Config{})
			assert.ErrorIs(t, err, web.ErrEnded)
		})
	})
	assert.Equal(t, "the cookie", l.response().Header.Get("Set-Cookie"), "a=b")
	l.expect(text("early"))
	assert.Equal(t, "the peer's address", l.RemoteAddr().String(), l.peer.LocalAddr().String())
	assert.Equal(t, "its own address", l.LocalAddr().String(), l.server.Addr().String())
	l.peer.Close()
	l.Until("Closed", func() bool { return l.outcome != nil })
	assert.Equal(t, "the value", websocket.Value[user](l.Conn), &who)
}

func TestInvalidSettingsAreRefused(t *testing.T) {
	r := newRig(t)
	dial := func(url string, config websocket.DialConfig) error {
		return websocket.Dial(t.Context(), r.Loop, url, new(websocket.Handler), config, func(*websocket.Conn, web.Response, error) { t.Error("done ran") })
	}
	for _, config := range []websocket.Config{
		{MaxMessage: -1}, {MaxMessage: 512<<20 + 1}, {MaxBacklog: -1}, {PongTimeout: -1}, {CloseTimeout: -1},
		{Subprotocols: []string{""}}, {Subprotocols: []string{"a, b"}}, {Subprotocols: []string{"a\r\nX: y"}},
	} {
		_, resp := ask(r, goodRequest, config)
		assert.Equal(t, "the status", resp.StatusCode, 500)
		assert.ErrorIs(t, dial("ws://127.0.0.1:1", websocket.DialConfig{Conn: config}), websocket.ErrInvalid)
	}
	assert.ErrorIs(t, dial("http://127.0.0.1:1", websocket.DialConfig{}), websocket.ErrInvalid)
	for _, name := range []string{"connection", "Upgrade", "Sec-Websocket-Key"} {
		assert.ErrorIs(t, dial("ws://127.0.0.1:1", websocket.DialConfig{Header: http.Header{name: {"a"}}}), websocket.ErrInvalid)
	}
	r.Settle()
}

func TestDialSendsAFreshKeyAndKeepsEarlyFrames(t *testing.T) {
	r, keys := newRig(t), map[string]bool{}
	config := websocket.DialConfig{Conn: websocket.Config{Subprotocols: []string{"v2", "v1"}}, Header: http.Header{"Origin": {"http://a.test"}}}
	for range 3 {
		d := newLink(r, true).dial(config)
		assert.Equal(t, "the request", d.request.Method+" "+d.request.RequestURI+" "+d.request.Proto, "GET /a?b HTTP/1.1")
		for name, want := range map[string]string{
			"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13", "Origin": "http://a.test",
			"Sec-WebSocket-Protocol": "v2, v1", "Sec-WebSocket-Extensions": "",
		} {
			assert.Equal(t, name, d.request.Header.Get(name), want)
		}
		key := string(assert.Must(base64.StdEncoding.DecodeString(d.request.Header.Get("Sec-WebSocket-Key"))))
		if len(key) != 16 || keys[key] {
			t.Errorf("the key is %x", key)
		}
		keys[key] = true

		d.answer(strings.Replace(goodResponse, upgradeFields, "upgrade: WebSocket\r\nconnection: keep-alive, upgrade\r\n", 1) +
			"Sec-WebSocket-Protocol: v1\r\n\r\n" + string(text("early").encode(false)))
		assert.OK(t, d.err)
		assert.Equal(t, "the subprotocol", d.Subprotocol(), "v1")
		d.expectMessages(text("early"))
	}
}

func TestDialChecksTheResponse(t *testing.T) {
	r := newRig(t)
	for _, response := range []string{
		strings.Replace(goodResponse, "ACCEPT", sampleAccept, 1),
		strings.Replace(goodResponse, "Sec-WebSocket-Accept", "Accept", 1),
		strings.Replace(goodResponse, "Connection: Upgrade", "Connection: close", 1),
		strings.Replace(goodResponse, "Upgrade: websocket", "Upgrade: other", 1),
		goodResponse + "Sec-WebSocket-Accept: ACCEPT\r\n",
		goodResponse + "Sec-WebSocket-Protocol: v3\r\n",
		goodResponse + "Sec-WebSocket-Protocol: v1, v2\r\n",
		goodResponse + deflateField,
	} {
		t.Log(response)
		d := newLink(r, true).dial(websocket.DialConfig{Conn: websocket.Config{Subprotocols: []string{"v2", "v1"}}}).answer(response + "\r\n")
		assert.ErrorIs(t, d.err, websocket.ErrHandshake)
		assert.Equal(t, "the status", d.status, 101)
		d.Until("the connection's end", d.peerAtEnd)
		assert.Equal(t, "whether a callback ran", d.opened || d.outcome != nil, false)
	}
}

func TestRefusedDialShowsTheResponse(t *testing.T) {
	r := newRig(t)
	for status, head := range map[int]string{200: "200 OK", 403: "403 Forbidden", 302: "302 Found\r\nLocation: /b"} {
		d := newLink(r, true).dial(websocket.DialConfig{}).answer("HTTP/1.1 " + head + "\r\nContent-Length: 3\r\n\r\nwhy")
		assert.ErrorIs(t, d.err, websocket.ErrHandshake)
		assert.Equal(t, "the status", d.status, status)
		assert.Equal(t, "the body", d.body, "why")
		d.Until("the connection's end", d.peerAtEnd)
	}

	config := websocket.DialConfig{Conn: websocket.Config{CloseTimeout: time.Millisecond}}
	d := newLink(r, true).dial(config).answer("HTTP/1.1 200 OK\r\n\r\nit never ends")
	assert.ErrorIs(t, d.err, websocket.ErrHandshake)
	assert.Equal(t, "the status", d.status, 200)
}

func TestFailedDialNamesItsURL(t *testing.T) {
	for _, scheme := range []string{"ws", "wss"} {
		d := &dial{link: newLink(newRig(t), true)}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		assert.OK(t, websocket.Dial(ctx, d.Rig.Loop, scheme+"://me:secret@127.0.0.1:1/a", &d.handler, websocket.DialConfig{}, d.finish))
		d.Until("the dial", func() bool { return d.done > 0 })
		if text := d.err.Error(); !strings.HasPrefix(text, `Dial "`+scheme+"://") || strings.Contains(text, "secret") {
			t.Errorf("the error is: %s", text)
		}
	}
}

// A proxy that changes Host is the usual cause.
func TestRefusedOriginIsNamedInTheErrorButNotInTheReply(t *testing.T) {
	l := newLink(newRig(t), false)
	var err error
	l.request(goodRequest+"Origin: http://other.test\r\n\r\n", stream.Config{}, func(w web.Writer, r web.Request) {
		_, err = websocket.Upgrade(w, r, &l.handler, websocket.Config{})
	})
	l.peer.Await("eof")
	assert.ErrorIs(t, err, websocket.ErrHandshake)
	for _, name := range []string{"other.test", "site.test", "AllowOrigin"} {
		if !strings.Contains(err.Error(), name) || strings.Contains(string(l.peer.Got), name) {
			t.Errorf("for %s: the error is %q, and the reply %q", name, err, l.peer.Got)
		}
	}
}

func TestContextEndsADialButNotItsConnection(t *testing.T) {
	for _, answered := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		l := newLink(newRig(t), true).echo()
		d := l.dialContext(ctx, websocket.DialConfig{})
		if answered {
			d.answer(goodResponse + "\r\n")
		}
		cancel()
		l.Until("the dial", func() bool { return d.done > 0 })
		l.Settle()
		assert.Equal(t, "how often done ran", d.done, 1)
		if answered {
			l.send(text("still"))
			l.expect(text("still"))
		} else {
			assert.ErrorIs(t, d.err, context.Canceled)
		}
	}
}
