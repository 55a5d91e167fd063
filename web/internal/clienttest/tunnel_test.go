package clienttest_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

const proxyAuth = "Proxy-Authorization: Basic bWU6c2VjcmV0\r\n"

// noLookups keeps a client that passes its proxy by from asking the network for a name.
var noLookups = stream.DialConfig{Resolver: &net.Resolver{
	PreferGo: true,
	Dial:     func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported },
}}

func (r *rig) useProxy(proxy string) {
	r.configure(web.ClientConfig{
		TLS: &tls.Config{RootCAs: cert.Roots}, Dial: noLookups,
		Proxy: func(*url.URL) (*url.URL, error) { return url.Parse(proxy) },
	})
}

func TestProxyGetsTheAbsoluteFormOrATunnel(t *testing.T) {
	eachScheme(t, func(t *testing.T, secureProxy bool) {
		r := newRig(t, web.ClientConfig{})
		r.useProxy(map[bool]string{false: "http", true: "https"}[secureProxy] + "://me:secret@" + r.addr)
		accept := func() *peer {
			if secureProxy {
				return r.accept().startTLS()
			}
			return r.accept()
		}
		res := r.get("http://you:yours@site.test:81/a?b")
		wantParts(t, accept().answer(okReply), "GET http://site.test:81/a?b HTTP/1.1\r\nHost: site.test:81\r\n"+proxyAuth)
		res.wantOK()

		res = r.do(web.ClientRequest{URL: "https://site.test/a", Header: fields("Proxy-Authorization", "mine", "Cookie", "a=b")})
		p := accept()
		head := p.answer("HTTP/1.1 100\r\n\r\nHTTP/1.1 200\r\nContent-Length: 5\r\n\r\n")
		assert.Equal(t, "the request for a tunnel", head, "CONNECT site.test:443 HTTP/1.1\r\nHost: site.test:443\r\n"+proxyAuth+"\r\n")
		p = p.startTLS()
		for range 2 {
			res.OnHead(func(resp web.Response) { assert.Equal(t, "the server's name", resp.TLS().ServerName, "site.test") })
			head = p.answer(okReply)
			wantParts(t, head, "GET /a HTTP/1.1\r\nHost: site.test\r\n")
			wantNoParts(t, head, "Proxy-")
			res.wantOK()
			res = r.get("https://site.test/a")
		}
	})
}

func TestUpgradeGoesThroughATunnel(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	r.useProxy("http://me:secret@" + r.addr)
	res, forwarding := r.get("http://site.test/a"), r.accept()
	forwarding.answer(okReply)
	res.wantOK()

	res = r.do(web.ClientRequest{URL: "http://site.test/a", Header: fields("Connection", "upgrade", "Upgrade", "chat", "Proxy-Authorization", "mine")})
	tunnel := r.accept()
	head := tunnel.answer("HTTP/1.1 200\r\n\r\n")
	assert.Equal(t, "the request for a tunnel", head, "CONNECT site.test:80 HTTP/1.1\r\nHost: site.test:80\r\n"+proxyAuth+"\r\n")
	head = tunnel.answer(okReply)
	wantParts(t, head, "GET /a HTTP/1.1\r\n", "Upgrade: chat")
	wantNoParts(t, head, "Proxy-")
	res.wantOK()
}

func TestTunnelThatFails(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	r.useProxy("http://me:secret@" + r.addr)
	for _, status := range []int{407, 302, 101} {
		res, p := r.get("https://site.test"), r.accept()
		p.answer(redirectTo(status, "/a"))
		if refusal, ok := errors.AsType[*web.TunnelError](res.await().err); !ok || refusal.Status != status {
			t.Fatalf("got %v, want status %d", res.err, status)
		}
		assert.Equal(t, "the status, which is not the server's", res.status, 0)
		wantNoParts(t, res.err.Error(), "secret")
		p.awaitEnd()
	}

	res, p := r.get("https://[::1]"), r.accept()
	p.expect("CONNECT [::1]:443 ")
	p.Close()
	res.wantError(io.ErrUnexpectedEOF)

	res = r.get("https://site.test")
	p = r.accept()
	p.answer(okHead + "\r\n" + okReply) // not from the server, for it is in the clear
	p.Close()
	if _, ok := errors.AsType[tls.RecordHeaderError](res.await().err); !ok {
		t.Errorf("got %v", res.err)
	}

	res = r.get("https://site.test")
	r.accept().head()
	r.pass(minute)
	res.wantError(web.ErrConnTimeout)

	r.useProxy("socks5://" + r.addr)
	r.get(r.url).wantError(errors.ErrUnsupported)

	r.configure(web.ClientConfig{Proxy: func(*url.URL) (*url.URL, error) { return nil, os.ErrPermission }})
	r.get(r.url).wantError(os.ErrPermission)
}

func TestCertificateIsVerified(t *testing.T) {
	r := newRig(t, web.ClientConfig{TLS: &tls.Config{RootCAs: x509.NewCertPool()}})
	srv := serveGo(t, true, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto) })
	if _, ok := errors.AsType[x509.UnknownAuthorityError](r.get(srv.URL).await().err); !ok {
		t.Error("an unknown authority was not the error")
	}
	r.configure(web.ClientConfig{TLS: &tls.Config{RootCAs: cert.Roots, ServerName: "other.test"}})
	if _, ok := errors.AsType[x509.HostnameError](r.get(srv.URL).await().err); !ok {
		t.Error("the wrong name was not the error")
	}
	r.configure(web.ClientConfig{TLS: &tls.Config{RootCAs: cert.Roots, NextProtos: []string{"h2"}}})
	r.get(srv.URL).want(200, "HTTP/1.1")
}

// Package net/http reads the environment once, so the client that follows it is a process of its own.
func TestMain(m *testing.M) {
	proctest.Main(m, func() {
		loop := assert.Must(eddy.New(eddy.Config{}))
		defer loop.Close()
		client := assert.Must(web.NewClient(loop, web.ClientConfig{Dial: noLookups}))
		client.Get(context.Background(), os.Args[len(os.Args)-1], func(resp web.Response, err error) { fmt.Print(string(resp.Body()), err) })
		_ = loop.Run(context.Background()) // the test checks the output
	})
}

func TestProxyComesFromTheEnvironment(t *testing.T) {
	proxy := serveGo(t, false, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) })
	cmd := proctest.Command(t, "http://site.test/a")
	cmd.Env = append(cmd.Environ(), "HTTP_PROXY="+proxy.URL, "http_proxy="+proxy.URL, "NO_PROXY=", "no_proxy=", "REQUEST_METHOD=")
	assert.Equal(t, "the output", string(assert.Must(cmd.Output())), "http://site.test/a<nil>")
}

func TestTunnelWithContradictoryFramingIsUsedOnce(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	r.useProxy(r.url)
	res, p := r.get("https://site.test"), r.accept()
	p.answer(okHead + "Content-Length: 0\r\nTransfer-Encoding: chunked\r\n\r\n")
	p = p.startTLS()
	p.answer(okReply)
	res.wantOK()
	p.awaitEnd()
}
