//go:build eddydebug

package faulttest

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/web"
)

// An exchange is one request with its response, and what each side must have seen so far.
type exchange struct {
	*run
	path, method string
	upload       []byte
	reply        []byte
	replyAt      int // in the text

	handled   []*handling
	got       int // by the client
	done      bool
	delivered bool
}

// A handling is one arrival of a request at the server.
type handling struct {
	loop      *eddy.Loop
	got, ends int
	early     bool // it has answered with a body unread
}

func (x *exchange) String() string { return x.method + " " + x.path }

// pending reports whether a side has yet to end. After harm the server may have crashed, or may wait for long.
func (x *exchange) pending() bool {
	return !x.done || x.mayFailBecause == "" && slices.ContainsFunc(x.handled, func(h *handling) bool { return h.ends == 0 })
}

// runHTTP reports whether every request got its whole response.
func (r *run) runHTTP() bool {
	exchanges := make([]*exchange, r.size(6))
	for i := range exchanges {
		x := &exchange{run: r, path: fmt.Sprint("/", i), method: oneOf(r.random, "GET", "GET", "POST", "POST", "PUT", "HEAD")}
		if x.replyAt, x.reply = r.piece(); x.method[0] == 'P' {
			_, x.upload = r.piece()
		}
		exchanges[i] = x
	}
	site := r.addSite(func(w web.Writer, req web.Request) {
		exchanges[assert.Must(strconv.Atoi(req.Path()[1:]))].handle(w, req)
	})
	r.addHost("client", func(loop *eddy.Loop) error {
		client := assert.Must(web.NewClient(loop, r.clientConfig()))
		for _, x := range exchanges {
			loop.After(r.delay(), func() { x.request(loop, client, site) })
		}
		return runPastFailedPolls(loop.RunForever)
	})
	r.finish(site.servers, func() bool { return !slices.ContainsFunc(exchanges, (*exchange).pending) })
	site.stop()
	crashed := len(site.closed) < len(site.loops)
	for _, x := range exchanges {
		for _, h := range x.handled {
			if h.ends != 1 && site.closed[h.loop] {
				r.failf("%s ended %d times at the server", x, h.ends)
			}
		}
	}
	if !crashed {
		r.checkReleased()
	}
	return !slices.ContainsFunc(exchanges, func(x *exchange) bool { return !x.delivered })
}

// inPieces gives p to write a piece at a time, and then calls end. It gives up if write fails.
func (r *run) inPieces(loop *eddy.Loop, p []byte, write func(piece []byte) error, end func()) {
	n := oneOf(r.random, len(p), r.size(len(p)), 1+r.IntN(len(p)))
	switch err := write(p[:n]); {
	case err != nil:
	case n == len(p) && r.chance(0.7):
		end()
	case n == len(p):
		loop.After(r.delay(), end)
	default:
		loop.After(r.delay(), func() { r.inPieces(loop, p[n:], write, end) })
	}
}

// receive checks the next piece of a body.
func (x *exchange) receive(who string, got *int, piece, want []byte) {
	if !bytes.HasPrefix(want[min(*got, len(want)):], piece) {
		x.failf("%s of %s received wrong bytes among the %d from %d", who, x, len(piece), *got)
	}
	*got += len(piece)
	x.arrived += int64(len(piece))
}

func (r *run) perhapsPause(loop *eddy.Loop, pause, resume func()) {
	if r.chance(0.05) {
		pause()
		loop.After(r.delay(), resume)
	}
}

func (x *exchange) request(loop *eddy.Loop, client *web.Client, site *site) {
	ctx, cancel := context.Background(), func() {}
	if x.harms(0.05, "a request has a short deadline") {
		ctx, cancel = loop.WithTimeout(ctx, x.delay())
	}
	req, streamed := web.ClientRequest{Method: x.method, URL: "http" + site.url + x.path, Header: http.Header{}}, x.chance(0.5)
	if x.upload != nil && x.chance(0.2) {
		req.Header.Set("Expect", "100-continue")
	}
	done := func(resp web.Response, err error) {
		cancel()
		x.respond(resp, err, streamed, site)
	}
	var call web.Call
	if x.note("%s begins with %d bytes", x, len(x.upload)); x.upload == nil || x.chance(0.5) {
		req.Body = x.upload
		call = client.Do(ctx, req, done)
	} else {
		call = client.Start(ctx, req, oneOf(x.random, -1, int64(len(x.upload))), done)
		x.inPieces(loop, x.upload, func(p []byte) error { _, err := call.Write(p); return err }, func() { call.End() })
	}
	call.OnHead(func(resp web.Response) {
		if !streamed || resp.Status() != 200 {
			return
		}
		call.Stream(func(piece []byte) {
			if x.done {
				x.failf("%s received bytes after its end", x)
			}
			x.receive("the client", &x.got, piece, x.reply)
			x.perhapsPause(loop, call.Pause, call.Resume)
		})
	})
	if x.harms(0.05, "a request will be cancelled") {
		loop.After(x.delay(), func() { call.Cancel(nil) })
	}
}

// respond is the end of the request at the client.
func (x *exchange) respond(resp web.Response, err error, streamed bool, site *site) {
	if x.note("%s is done: %v", x, err); x.done {
		x.failf("%s ended twice at the client", x)
	}
	if x.done = true; err == nil && resp.Status() != 200 {
		if err = fmt.Errorf("status %d", resp.Status()); !slices.Contains([]int{408, 500, 503}, resp.Status()) && (!site.gateway || resp.Status() != 502) {
			x.failf("%s got %v", x, err)
		}
	}
	if x.needHarm(x, err); err != nil {
		return
	}
	if !streamed {
		x.receive("the client", &x.got, resp.PeekBody(), x.reply)
	}
	want := len(x.reply)
	if x.method == "HEAD" {
		want = 0
	}
	if x.delivered = true; resp.Header().Get("Path") != x.path || x.got != want {
		x.failf("%s got the response to %s, with %d of %d bytes", x, resp.Header().Get("Path"), x.got, want)
	}
}

func (x *exchange) handle(w web.Writer, r web.Request) {
	h := &handling{loop: r.Loop()}
	if x.handled = append(x.handled, h); r.Method() != x.method || x.method == "POST" && len(x.handled) > 1 {
		x.failf("%s reached the handler as a %s, in arrival %d", x, r.Method(), len(x.handled))
	}
	r.OnEnd(func(outcome web.Outcome) {
		x.note("%s ends at the server: %v", x, outcome.Err)
		if h.ends++; !h.early { // a client that has its whole response abandons its upload
			x.needHarm(x, outcome.Err)
		}
	})
	if x.harms(0.02, "the handler panics") {
		panic(errPanic)
	}
	if x.harms(0.04, "the handler will abort") {
		h.loop.After(x.delay(), func() { w.Abort(errors.New("on purpose")) })
	}
	complete := func() {
		if h.got != len(x.upload) {
			x.failf("the handler of %s was told that %d of %d bytes are all", x, h.got, len(x.upload))
		}
		x.answer(h.loop, w)
	}
	switch n := x.IntN(10); {
	case n < 1:
		x.note("%s is answered with its body unread", x)
		if h.early = x.upload != nil; len(x.upload) > 256<<10 {
			x.allowFailure("too much to skip, which a reply's head cannot always announce") // the next request may be on its way
		}
		x.answer(h.loop, w)
	case n < 5:
		r.Collect(func(_ web.Writer, _ web.Request, body []byte) {
			x.receive("the handler", &h.got, body, x.upload)
			complete()
		})
	default:
		r.Stream(func(piece []byte) {
			x.receive("the handler", &h.got, piece, x.upload)
			x.perhapsPause(h.loop, r.Pause, r.Resume)
		}, complete)
	}
}

func (x *exchange) answer(loop *eddy.Loop, w web.Writer) {
	body, how := x.reply, oneOf(x.random, "whole", "whole", "in pieces", "in pieces", "from a file", "remotely")
	_ = w.SetHeader("Path", x.path)
	if how != "from a file" && x.chance(0.1) {
		body = x.compress(body)
		_ = w.SetHeader("Content-Encoding", "gzip")
	}
	if x.note("%s is answered %s with %d bytes", x, how, len(body)); how == "whole" {
		w.Send(200, "text/plain", body)
		return
	}
	if how == "remotely" {
		w.Remote().Send(200, "text/plain", body)
		return
	}
	w.Start(200, oneOf(x.random, -1, int64(len(body))))
	if how == "in pieces" {
		x.inPieces(loop, body, func(p []byte) error { _, err := w.Write(p); return err }, func() { w.End() })
		return
	}
	var b buffer.Buffer
	defer b.Reset()
	x.appendFile(&b, x.replyAt, len(body))
	_ = w.WriteBuffer(&b)
	w.End()
}

func (f *fixture) compress(p []byte) []byte {
	var out bytes.Buffer
	if f.gzip == nil {
		f.gzip = assert.Must(gzip.NewWriterLevel(nil, gzip.NoCompression))
	}
	f.gzip.Reset(&out)
	_, _ = f.gzip.Write(p)
	_ = f.gzip.Close()
	return out.Bytes()
}
