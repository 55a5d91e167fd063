package clienttest_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/web"
)

func TestRequestsOnTheWire(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	p := r.warm()
	const agent, gzip = "User-Agent: eddy\r\n", "Accept-Encoding: gzip\r\n"
	host := " HTTP/1.1\r\nHost: " + r.addr + "\r\n"
	for _, c := range []struct {
		req  web.ClientRequest
		want string
	}{
		{web.ClientRequest{URL: r.url}, "GET /" + host + agent + gzip + "\r\n"},
		{web.ClientRequest{URL: "HTTP://" + r.addr + "?a=@b#c d"}, "GET /?a=@b" + host + agent + gzip + "\r\n"},
		{web.ClientRequest{URL: r.url + "/a/../%2f//b"}, "GET /a/../%2f//b" + host + agent + gzip + "\r\n"},
		{web.ClientRequest{Method: "POST", URL: r.url}, "POST /" + host + agent + gzip + "Content-Length: 0\r\n\r\n"},
		{web.ClientRequest{Method: "purge", URL: r.url, Body: []byte("abc")}, "purge /" + host + agent + gzip + "Content-Length: 3\r\n\r\nabc"},
		{web.ClientRequest{URL: "http://a:b%40c@" + r.addr}, "GET /" + host + agent + gzip + "Authorization: Basic YTpiQGM=\r\n\r\n"},
		{
			web.ClientRequest{URL: "http://a:b@" + r.addr, Header: fields("Authorization", "mine", "Range", "bytes=1-")},
			"GET /" + host + "Authorization: mine\r\nRange: bytes=1-\r\n" + agent + "\r\n",
		},
		{
			web.ClientRequest{URL: r.url, Header: fields("z", "2", "z", "1\xff", "host", "other", "user-agent", "me", "Accept-Encoding", "br")},
			"GET / HTTP/1.1\r\nAccept-Encoding: br\r\nhost: other\r\nuser-agent: me\r\nz: 2\r\nz: 1\xff\r\n\r\n",
		},
	} {
		res := r.do(c.req)
		clear(c.req.Body)
		clear(c.req.Header)
		p.expect(c.want)
		p.WriteString(okReply)
		res.wantOK()
	}
}

func TestInvalidRequestsSendNothing(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	requests := []web.ClientRequest{{URL: r.url, Method: "GET /x"}, {URL: r.url, Method: "CONNECT"}}
	for _, bad := range []string{
		"", r.addr, "/path", "ftp://" + r.addr, "http://", "http://:80", "http://127.0.0.1:65536", "http://[::1", "http://bücher.test",
		"http://b%C3%BCcher.test", "http://a%0d%0ab.test", r.url + "/a b", r.url + "/?a\r\nX: y", r.url + "\n", r.url + "\\x",
	} {
		requests = append(requests, web.ClientRequest{URL: bad})
	}
	for _, bad := range []http.Header{
		fields("A", "b\r\nC: d"), fields("A", "\x00"), fields("A b", "c"), fields("", "c"), fields("Content-Length", "0"),
		fields("transfer-encoding", "chunked"), fields("Host", "a/b"), fields("Host", "a", "host", "b"),
	} {
		requests = append(requests, web.ClientRequest{URL: r.url, Header: bad})
	}
	for _, req := range requests {
		if err := r.do(req).await().err; !errors.Is(err, web.ErrInvalid) {
			t.Errorf("%q gave %v", req, err)
		}
		r.start(req, -1).wantError(web.ErrInvalid)
	}
	r.settle()
	assert.Equal(t, "connections", len(r.peers), 0)
}

func TestErrorsShowNoPassword(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	r.answerAll(func(string) string { return "nonsense\r\n\r\n" })
	for _, prefix := range []string{"http://me:secret@", "ftp://me:secret@", "http://me:secret/1@", "http://me:secret%zz@", "me:secret@"} {
		err := r.get(prefix + r.addr + "/page").await().err
		if _, ok := errors.AsType[*url.Error](err); !ok {
			t.Fatalf("%s gave %v", prefix, err)
		}
		wantParts(t, err.Error(), "Get ", r.addr+"/page")
		wantNoParts(t, err.Error(), "secret")
	}
}

func TestMistakes(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	assert.Panics(t, "Client.Do: done", func() { r.Get(context.Background(), r.url, nil) })
	res := r.get(r.url)
	assert.Panics(t, "Call.Stream: data", func() { res.Stream(nil) })
	r.accept().answer(chunked + "1\r\na\r\n")
	res.wantPending()
	assert.Panics(t, "collected already", func() { res.Stream(func([]byte) {}) })
	for _, config := range []web.ClientConfig{{MaxIdle: -1}, {HeadTimeout: -1}} {
		if _, err := web.NewClient(r.loop, config); err == nil || !strings.Contains(err.Error(), "negative") {
			t.Errorf("a negative setting gave %v", err)
		}
	}
}

func TestJarKeepsCookiesAcrossRedirectsAndJoinsTheCallers(t *testing.T) {
	r := newRig(t, web.ClientConfig{Jar: assert.Must(cookiejar.New(nil))})
	res := r.do(web.ClientRequest{URL: r.url + "/login", Header: fields("Cookie", "a=1", "Cookie", "b=2")})
	p := r.accept()
	wantParts(t, p.answer(sized("HTTP/1.1 302\r\nLocation: /in\r\nSet-Cookie: s=3; Path=/in\r\n", "")), "\r\nCookie: a=1; b=2\r\n")
	wantParts(t, p.answer(okReply), "\r\nCookie: a=1; b=2; s=3\r\n")
	res.wantOK()

	res = r.get(r.url + "/in/%zz")
	wantParts(t, p.answer(okReply), "\r\nCookie: s=3\r\n")
	res.wantOK()
	r.get(r.url + "/out")
	wantNoParts(t, p.head(), "Cookie")
}
