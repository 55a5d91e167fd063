package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"net/http"
	"net/url"
	"os"
	"strings"

	"example.com/eddy"
	"example.com/eddy/stream"
	"example.com/eddy/web/internal/http1"
)

// statusClientLeft is what nginx logs for a client that has left.
const statusClientLeft = 499

// ProxyConfig holds the settings of a reverse proxy. The zero value is the right one for most programs.
type ProxyConfig struct {
	// Client is the configuration of the client that each loop gets. Four defaults differ. MaxConns has no
	// limit, so that long replies never hold up other requests. MaxIdle is 1,024, a read takes up to 256 KiB,
	// and Proxy is none.
	//
	// A request takes two descriptors, and gets 502 if there is no second. So keep the server's MaxConns
	// under half the process's limit.
	//
	// There must be no Jar, which would give one user's cookies to another.
	Client ClientConfig

	// Rewrite, if set, may change the method, the URL and the fields of each request before it goes upstream.
	// Without Host among the fields, that of the URL is sent. It may run on several loops at once.
	Rewrite func(in Request, out *ClientRequest)

	// OnError is told when a request fails upstream. If the reply has not started it may give one, in place of
	// the 502 or 504. By default the error is printed by package log. It may run on several loops at once.
	OnError func(w Writer, r Request, err error)
}

type reverseProxy struct {
	config  ProxyConfig
	clients *eddy.Local[*Client]
	origin  origin
	auth    string // from the URL
	prefix  string // of each path, with no slash at its end
}

// ReverseProxy returns a handler that passes each request on to the server at the URL upstream, whose path is
// put before the request's. It works on any number of loops.
//
// Both bodies are streamed, each at the pace of its reader. Redirects, codings, trailers, interim replies and
// upgrades other than h2c pass through, and so does Host. Fields that concern one connection are dropped, and
// each message is framed anew. X-Forwarded-For, X-Forwarded-Host and X-Forwarded-Proto are set, and the client's
// own are dropped with Forwarded and X-Real-IP, since it could forge them.
//
// A shutdown of the server ends the event streams that answer a GET at once.
//
// If the upstream fails the reply is 502, or 504 for a timeout, or is aborted if it has started. If the client
// leaves, even by a half-close, the request is cancelled upstream and ends with status 499. CONNECT is refused, and
// so is a path with a ".." segment if upstream has a path to stay within.
func ReverseProxy(upstream string, config ProxyConfig) (Handler, error) {
	o, auth, path, err := splitURL(upstream)
	switch {
	case err != nil:
		return nil, err
	case strings.Contains(path, "?"):
		return nil, fmt.Errorf("%w URL: that of an upstream cannot have a query", ErrInvalid)
	case config.Client.Jar != nil:
		return nil, errors.New("web: a reverse proxy cannot have a cookie jar")
	}
	client := config.Client
	client.MaxConns, client.MaxIdle = cmp.Or(client.MaxConns, math.MaxInt), cmp.Or(client.MaxIdle, 1024)
	client.Dial.Stream.MaxRead = cmp.Or(client.Dial.Stream.MaxRead, largeRead)
	if client.Proxy == nil {
		client.Proxy = func(*url.URL) (*url.URL, error) { return nil, nil }
	}
	if client, err = client.withDefaults(); err != nil {
		return nil, err
	}
	if config.OnError == nil {
		config.OnError = func(_ Writer, _ Request, err error) { log.Printf("web: upstream: %v", err) }
	}
	clients := eddy.NewLocal(func(loop *eddy.Loop) *Client { return newClient(loop, client) }, nil)
	return (&reverseProxy{config, clients, o, auth, strings.TrimSuffix(path, "/")}).serve, nil
}

func (p *reverseProxy) serve(w Writer, r Request) {
	switch head := r.head(); {
	case r.Ended():
	case head.Method == http.MethodConnect:
		w.Text(http.StatusNotImplemented, "CONNECT is not supported\n")
	case string(head.Target) == "*": // it asks about this server
		w.End()
	case bytes.IndexByte(head.Target, '#') >= 0, p.prefix != "" && hasParentSegment(head.Path):
		w.Text(http.StatusBadRequest, "the target has a fragment, or a path that goes up\n")
	default:
		(&forwarding{proxy: p, w: w, r: r}).start()
	}
}

// hasParentSegment also finds the spellings that only some servers take for "..".
func hasParentSegment(path []byte) bool {
	for segment := range bytes.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' || r == ';' }) {
		if string(segment) == ".." {
			return true
		}
	}
	return false
}

// appendTarget appends the path and the query that a request has upstream.
func (p *reverseProxy) appendTarget(dst []byte, head *http1.Head) []byte {
	dst = append(append(dst, p.prefix...), head.RawPath...)
	if bytes.IndexByte(head.Target, '?') >= 0 {
		dst = append(append(dst, '?'), head.Query...)
	}
	return dst
}

// A forwarding joins a request that a server has received to the one that is made for it upstream.
type forwarding struct {
	proxy *reverseProxy
	w     Writer
	r     Request
	call  Call
}

func (f *forwarding) start() {
	p, r, head := f.proxy, f.r, f.r.head()
	var rewritten *ClientRequest
	if p.config.Rewrite != nil {
		if rewritten = f.rewrite(); r.Ended() {
			return
		}
	}
	x := p.clients.Get(r.Loop()).newCall("ReverseProxy", f.done)
	x.verbatim, x.onInterim, x.onHead, x.onData = true, f.passInterim, f.passHead, f.passReplyBody
	var err error
	if rewritten != nil {
		err = x.setRequest(rewritten)
	} else {
		x.method, x.origin, x.userAuth, x.target = head.Method, p.origin, p.auth, p.appendTarget(x.target, head)
		eachUpstreamField(r, func(name, value []byte) { err = cmp.Or(err, addRequestField(x, name, value)) })
	}
	if head.Length != 0 {
		x.streamBody(head.Length)
		x.onDrained = r.Resume
	}
	f.call = x.begin(context.Background(), err)
	r.OnEnd(func(outcome Outcome) { f.call.Cancel(outcome.Err) })
	r.OnLeave(f.clientLeft)
	if head.Length != 0 {
		r.Stream(f.passRequestBody, f.endRequestBody)
	}
}

func (f *forwarding) rewrite() *ClientRequest {
	p, head := f.proxy, f.r.head()
	out := &ClientRequest{
		Method: head.Method, Header: http.Header{},
		URL: p.origin.scheme() + "://" + p.origin.authority + string(p.appendTarget(nil, head)),
	}
	eachUpstreamField(f.r, func(name, value []byte) { out.Header.Add(string(name), string(value)) })
	if p.auth != "" && out.Header["Authorization"] == nil {
		out.Header.Set("Authorization", p.auth)
	}
	p.config.Rewrite(f.r, out)
	return out
}

func (f *forwarding) clientLeft() {
	if !f.r.Ended() {
		f.r.x.fail(statusClientLeft, errLeft)
	}
}

func (f *forwarding) passRequestBody(piece []byte) {
	// If the upstream wants no more, the rest is dropped: the client may not read its reply until it has sent all.
	if _, err := f.call.Write(piece); err == nil && f.call.Full() {
		f.r.Pause()
	}
}

func (f *forwarding) endRequestBody() {
	eachEndToEndField(f.r.Trailer(), f.r.Header(), func(name, value []byte) {
		if !isSetByProxy(name) {
			_ = f.call.AddTrailer(string(name), string(value)) // a failure reaches done
		}
	})
	f.call.End()
}

func (f *forwarding) passInterim(resp Response) {
	if resp.Status() == http.StatusContinue { // the server has sent its own
		return
	}
	header := http.Header{}
	eachEndToEndField(resp.Header(), resp.Header(), func(name, value []byte) { header.Add(string(name), string(value)) })
	_ = f.w.Inform(resp.Status(), header) // a failure ends the request
}

func (f *forwarding) passFields(resp Response) {
	eachEndToEndField(resp.Header(), resp.Header(), func(name, value []byte) {
		_ = addHeader(f.w, name, value, false) // the parser has checked it
	})
}

func (f *forwarding) passHead(resp Response) {
	f.passFields(resp)
	if resp.Status() >= http.StatusBadRequest && !f.r.Ended() && !f.r.x.body.Done() {
		f.r.x.closes = true // the rest may be too much to skip, and after the head the client cannot be told
	}
	if err := f.w.Start(resp.Status(), resp.ContentLength()); err != nil {
		f.call.Cancel(err)
	} else if f.isSubscription(resp) {
		f.r.OnShutdown(func() { f.w.End() })
	}
}

// isSubscription reports whether a reply has no end to wait for, and its client will ask again. Events that answer
// a POST are one result, which must not look whole if it is cut.
func (f *forwarding) isSubscription(resp Response) bool {
	return f.r.Method() == http.MethodGet && resp.ContentLength() < 0 &&
		bytes.HasPrefix(resp.Header().Peek("Content-Type"), []byte("text/event-stream"))
}

func (f *forwarding) passReplyBody(piece []byte) {
	if _, err := f.w.Write(piece); err != nil {
		f.call.Cancel(err)
	} else if f.w.Full() {
		f.w.OnDrained(f.call.Resume)
		f.call.Pause()
	}
}

func (f *forwarding) done(resp Response, err error) {
	switch {
	case f.r.Ended():
	case err != nil:
		f.failed(err)
	case resp.Status() == http.StatusSwitchingProtocols:
		f.passUpgrade(resp)
	default:
		eachEndToEndField(resp.Trailer(), resp.Header(), func(name, value []byte) {
			_ = f.w.AddTrailer(string(name), string(value)) // a client of HTTP/1.0 gets none
		})
		f.w.End()
	}
}

func (f *forwarding) passUpgrade(resp Response) {
	f.passFields(resp)
	client, err := f.w.Upgrade(resp.Header().Get("Upgrade"))
	if err != nil {
		f.failed(err)
		return
	}
	upstream, _ := resp.Hijack() // it has one, for the status is 101
	stream.Relay(client, upstream, nil)
}

func (f *forwarding) failed(err error) {
	started := f.w.Started()
	if !errors.Is(err, eddy.ErrClosed) {
		f.tell(err)
	}
	switch {
	case started:
		f.w.Abort(err)
	case f.w.Started(): // by OnError
	case errors.Is(err, os.ErrDeadlineExceeded):
		f.w.Text(http.StatusGatewayTimeout, "the upstream server has timed out\n")
	default:
		f.w.Text(http.StatusBadGateway, "the upstream server has failed\n")
	}
}

// tell calls OnError. That runs in a callback of the client, so the server would not learn of its panic.
func (f *forwarding) tell(err error) {
	returned := false
	defer func() {
		if !returned {
			f.w.Abort(eddy.ErrPanicked)
		}
	}()
	f.proxy.config.OnError(f.w, f.r, err)
	returned = true
}
