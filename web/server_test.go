package web_test

import (
	"testing"

	"example.com/eddy/web"
)

func TestHello(t *testing.T) {
	h := func(w web.Writer, r web.Request) { w.Text(200, r.Path()) }
	v := newSite(t, h, web.Config{}).dial(request("GET /a") + request("GET /b", "Connection: close"))
	v.expect(200, "/a")
	v.expect(200, "/b")
	v.expectEOF()
	newWire(t, h, web.Config{}).expect(request("GET /a"), "HTTP/1.1 200 OK\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: 2\r\n\r\n/a")
}
