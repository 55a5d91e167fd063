package clienttest_test

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/web"
)

func redirectTo(status int, location string) string {
	return sized(fmt.Sprintf("HTTP/1.1 %d\r\nLocation: %s\r\n", status, location), "")
}

func TestRedirectsChangeOrKeepTheMethodAndTheBody(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	p := r.warm()
	for _, c := range []struct {
		status   int
		from, to string
	}{
		{301, "POST", "GET"}, {302, "POST", "GET"}, {303, "POST", "GET"}, {307, "POST", "POST"}, {308, "POST", "POST"},
		{301, "PUT", "PUT"}, {302, "DELETE", "DELETE"}, {303, "PUT", "GET"}, {303, "HEAD", "HEAD"},
	} {
		for _, body := range []string{"body", strings.Repeat("long", 1000)} {
			res := r.do(web.ClientRequest{Method: c.from, URL: r.url + "/a/b", Header: fields("content-type", "a/b", "Kept", "1"), Body: []byte(body)})
			p.head()
			p.expect(body)
			p.WriteString(redirectTo(c.status, "../c d?e#f"))
			head := p.head()
			wantParts(t, head, c.to+" /c%20d?e HTTP", "Kept: 1")
			if c.to == c.from {
				wantParts(t, head, "content-type")
				p.expect(body)
			} else {
				wantNoParts(t, head, "Content-")
			}
			p.WriteString("HTTP/1.1 204\r\n\r\n")
			assert.Equal(t, "the URL", res.want(204, "").url, r.url+"/c%20d?e")
		}
	}
}

func TestRedirectsAreLimited(t *testing.T) {
	around(t, 10, func(t *testing.T, n int, over bool) {
		r := newRig(t, web.ClientConfig{})
		requests := 0
		r.answerAll(func(string) string {
			if requests++; requests > n {
				return okReply
			}
			return sized("HTTP/1.1 302\r\nLocation: /again\r\n", "moved")
		})
		if res := r.get(r.url); over {
			res.wantError(web.ErrTooManyRedirects)
		} else {
			res.wantOK()
		}
		assert.Equal(t, "requests", requests, 11)
	})
}

func TestRedirectsThatAreNotFollowed(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	p := r.warm()
	for _, reply := range []string{redirectTo(302, "file:///a"), redirectTo(302, ""), redirectTo(300, "/a"), redirectTo(201, "/a")} {
		res := r.get(r.url)
		p.answer(reply)
		assert.OK(t, res.await().err)
		wantParts(t, reply, fmt.Sprint(res.status))
	}

	res := r.get(r.url)
	res.OnRedirect(func(from web.Response, to *url.URL) bool { return from.Status() == 301 && to.String() == r.url+"/yes" })
	p.answer(redirectTo(301, "yes"))
	p.answer(sized("HTTP/1.1 301\r\nLocation: no\r\n", "vetoed"))
	res.want(301, "vetoed")

	res = r.start(web.ClientRequest{Method: "PUT", URL: r.url, Body: []byte("gone")}, 4)
	p.answer(redirectTo(307, "/a"))
	p.expect("gone")
	res.want(307, "")

	res = r.get(r.url)
	res.OnRedirect(func(web.Response, *url.URL) bool { res.Cancel(nil); return true })
	p.answer(redirectTo(302, "/a"))
	res.wantError(context.Canceled)

	for location, err := range map[string]error{"http://me:secret@[": web.ErrMalformed, "http://me:secret@" + r.addr + "?a b": web.ErrInvalid} {
		res = r.get(r.url)
		r.accept().answer(redirectTo(302, location) + "close")
		wantNoParts(t, res.wantError(err).err.Error(), "secret")
	}
}

func TestRedirectOfAStreamedRequest(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	res := r.start(web.ClientRequest{Method: "POST", URL: r.url, Header: fields("Expect", "100-continue"), Body: []byte("held")}, -1)
	r.accept().answer(redirectTo(307, "/again"))
	p := r.accept()
	wantParts(t, p.answer("HTTP/1.1 100\r\n\r\n"), "POST /again ")
	p.expect("4\r\nheld\r\n")
	p.WriteString(redirectTo(303, "/see"))
	p = r.accept()
	wantNoParts(t, p.head(), "POST", "chunked", "Expect")
	_, err := res.Write([]byte("more"))
	assert.ErrorIs(t, err, web.ErrEnded)
	p.WriteString(okReply)
	res.wantOK()
}

func TestRedirectDoesNotWaitForItsBody(t *testing.T) {
	r := newRig(t, web.ClientConfig{MaxConns: 1})
	res := r.get(r.url)
	r.accept().answer("HTTP/1.1 302\r\nLocation: /a\r\nContent-Length: 100\r\n\r\npart")
	r.accept().answer(okReply)
	res.wantOK()
}

func TestCredentialsStayWithTheirOrigin(t *testing.T) {
	// With a proxy, the scripted server gets the requests for every origin.
	r := newRig(t, web.ClientConfig{})
	r.useProxy(r.url)
	for _, other := range []string{"http://sub.site.test", "http://site.test:81", "http://site.test.test"} {
		for _, req := range []web.ClientRequest{
			{URL: "http://site.test", Header: fields("authorization", "secret", "Cookie", "secret", "Host", "secret", "Kept", "1")},
			{URL: "http://a:b@site.test", Header: fields("Kept", "1")},
		} {
			var heads []string
			locations := []string{"http://SITE.test:80/same", other, "http://site.test/back"}
			r.answerAll(func(head string) string {
				if heads = append(heads, head); len(heads) > len(locations) {
					return okReply
				}
				return redirectTo(302, locations[len(heads)-1])
			})
			r.do(req).wantOK()
			r.CloseIdleConnections()
			for _, head := range heads[:2] {
				wantParts(t, head, "uthorization: ")
			}
			for _, head := range heads[2:] {
				wantNoParts(t, head, "secret", "Authorization")
				wantParts(t, head, "Kept: 1", "site.test")
			}
		}
	}
}

func TestCredentialsDoNotFollowAChangeOfScheme(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	r.do(web.ClientRequest{URL: r.url, Header: fields("Authorization", "secret")})
	r.accept().answer(redirectTo(302, "https://"+r.addr))
	wantNoParts(t, r.accept().startTLS().head(), "secret")
}
