package clienttest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/web"
)

func TestNewestIdleConnectionGoesFirst(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	first, older := r.get(r.url), r.accept()
	second, newer := r.get(r.url), r.accept()
	older.answer(okReply)
	first.wantOK()
	newer.answer(okReply)
	second.wantOK()
	r.get(r.url + "/1")
	r.get(r.url + "/2")
	newer.expect("GET /1 ")
	older.expect("GET /2 ")
}

func TestWaitersGoInOrderAndNothingIsPipelined(t *testing.T) {
	r := newRig(t, web.ClientConfig{MaxConns: 1})
	var results []*result
	for i := range 5 {
		results = append(results, r.get(fmt.Sprint(r.url, "/", i)))
	}
	p := r.accept()
	results[2].Cancel(nil)
	for _, i := range []int{0, 1, 3, 4} {
		wantParts(t, p.head(), fmt.Sprintf("GET /%d ", i))
		results[i].wantPending()
		assert.Equal(t, "bytes behind the request", string(p.got), "")
		if i == 1 {
			p.WriteString(sized(okHead+"Connection: close\r\n", "ok"))
			p = r.accept()
		} else {
			p.WriteString(okReply)
		}
		results[i].wantOK()
	}
	assert.Equal(t, "connections", len(r.peers), 2)
}

func TestEachOriginHasItsOwnPool(t *testing.T) {
	r := newRig(t, web.ClientConfig{MaxConns: 1})
	r.warm()
	r.get(r.url) // takes the one connection to this origin
	other := r.listen()
	r.get(other.url)
	other.accept().expect("GET / ")
	r.get("https://" + r.addr)
	r.accept().expect("\x16\x03")
}

func TestIdleConnectionIsDropped(t *testing.T) {
	for name, disturb := range map[string]func(*peer){
		"input":       func(p *peer) { p.WriteString(sized("HTTP/1.1 408\r\n", "")) },
		"end of file": func(p *peer) { p.CloseWrite() },
		"reset":       func(p *peer) { p.Abort(nil) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, web.ClientConfig{MaxConns: 1})
			p := r.warm()
			disturb(p)
			p.awaitEnd()
			r.settle()
			res := r.do(web.ClientRequest{Method: "POST", URL: r.url})
			r.accept().answer(okReply)
			res.wantOK()
		})
	}
}

func TestConnectionThatWentStaleBetweenRunsIsNotUsed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs a loopback that delivers before a call returns")
	}
	for name, age := range map[string]func(*peer){
		"reset":   func(p *peer) { p.Abort(nil) },
		"too old": func(p *peer) { p.rig.clock.Advance(minute) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, web.ClientConfig{})
			age(r.warm())
			res := r.do(web.ClientRequest{Method: "POST", URL: r.url})
			r.accept().answer(okReply)
			res.wantOK()
		})
	}
}

func TestRequestThatSaysCloseEndsItsConnection(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	res := r.do(web.ClientRequest{URL: r.url, Header: fields("Connection", "close")})
	p := r.accept()
	p.answer(okReply)
	res.wantOK()
	p.awaitEnd()
}

func TestOnlyRequestsKeepTheLoopAlive(t *testing.T) {
	eachScheme(t, func(t *testing.T, secure bool) {
		loop := eddytest.NewLoop(t, eddy.Config{})
		srv := serveGo(t, secure, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) })
		client := assert.Must(web.NewClient(loop, web.ClientConfig{Proxy: noProxy, TLS: cert.Client(), IdleTimeout: time.Hour}))
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		var seen []string
		for range 2 {
			client.Get(context.Background(), srv.URL, func(resp web.Response, err error) {
				assert.OK(t, err)
				seen = append(seen, string(resp.Body()))
			})
			assert.OK(t, loop.Run(ctx))
		}
		assert.MustEqual(t, "responses", len(seen), 2)
		assert.Equal(t, "the second connection", seen[1], seen[0])
	})
}

func TestRetry(t *testing.T) {
	hangUp := func(p *peer) { p.head(); p.Close() }
	for name, c := range map[string]struct {
		method   string
		streamed bool
		fail     func(*peer)
		err      error
	}{
		"GET":             {"GET", false, hangUp, nil},
		"PUT after reset": {"PUT", false, func(p *peer) { p.head(); p.Abort(nil) }, nil},
		"POST":            {"POST", false, hangUp, io.ErrUnexpectedEOF},
		"streamed PUT":    {"PUT", true, hangUp, io.ErrUnexpectedEOF},
		"after a byte":    {"GET", false, func(p *peer) { p.answer("H"); p.Close() }, io.ErrUnexpectedEOF},
		"timeout":         {"GET", false, func(p *peer) { p.head(); p.rig.pass(minute) }, web.ErrHeadTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, web.ClientConfig{})
			req := web.ClientRequest{Method: c.method, URL: r.url, Body: []byte("body")}
			r.get(r.url) // so that there is another idle connection, which a retry must not take
			spare := r.accept()
			p := r.warm()
			spare.answer(okReply)
			r.settle()
			p, spare = spare, p
			var res *result
			if c.streamed {
				res = r.start(req, 4)
			} else {
				res = r.do(req)
			}
			if c.fail(p); c.err != nil {
				res.wantError(c.err)
				assert.Equal(t, "connections", len(r.peers), 2)
				return
			}
			p = r.accept()
			p.answer(okReply)
			p.expect("body")
			res.wantOK()
			assert.Equal(t, "bytes on the spare connection", len(spare.got), 0)
		})
	}
}

func TestRequestIsRetriedOnlyOnce(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	p := r.warm()
	res := r.get(r.url)
	p.head()
	p.Close()
	p = r.accept()
	p.head()
	p.Close()
	res.wantError(io.ErrUnexpectedEOF)
	assert.Equal(t, "connections", len(r.peers), 2)
}

func TestPOSTIsRetriedIfNoneOfItWasSent(t *testing.T) {
	r := newRigOn(t, eddy.Config{OnPanic: func(*eddy.PanicError) {}}, web.ClientConfig{MaxConns: 1})
	// The panic fails the stream just after it has passed to the request that waits.
	r.Get(t.Context(), r.url, func(web.Response, error) { panic("in done") })
	res := r.do(web.ClientRequest{Method: "POST", URL: r.url})
	first := r.accept()
	first.answer(okReply)
	wantParts(t, r.accept().answer(okReply), "POST /")
	res.wantOK()
	assert.Equal(t, "bytes on the first connection", len(first.got), 0)
}

func TestFailedDialFreesItsPlace(t *testing.T) {
	r := newRig(t, web.ClientConfig{MaxConns: 1})
	ln := assert.Must(net.Listen("tcp", "127.0.0.1:0"))
	ln.Close()
	for _, res := range []*result{r.get("http://" + ln.Addr().String()), r.get("http://" + ln.Addr().String())} {
		if op, ok := errors.AsType[*net.OpError](res.await().err); !ok || op.Op != "dial" {
			t.Errorf("got %v", res.err)
		}
	}
}

// stages bring a request to each point at which it can wait. They return the far end of its connection, if any.
//
//nolint:unparam // the table sets their type
var stages = map[string]func(r *rig, do func(web.ClientRequest) *result) (*result, *peer){
	"new": func(r *rig, do func(web.ClientRequest) *result) (*result, *peer) {
		return do(web.ClientRequest{URL: r.url}), nil
	},
	"queued": func(r *rig, do func(web.ClientRequest) *result) (*result, *peer) {
		r.get(r.url)
		res := do(web.ClientRequest{URL: r.url})
		r.accept().head()
		return res, nil
	},
	"handshake": func(r *rig, do func(web.ClientRequest) *result) (*result, *peer) {
		res, p := do(web.ClientRequest{URL: "https://" + r.addr}), r.accept()
		p.expect("\x16")
		return res, p
	},
	"expecting": func(r *rig, do func(web.ClientRequest) *result) (*result, *peer) {
		res, p := do(web.ClientRequest{URL: r.url, Header: fields("Expect", "100-continue"), Body: []byte("a")}), r.accept()
		p.head()
		return res, p
	},
	"head": stalledAfter(okHead),
	"body": stalledAfter(chunked + "1\r\na"),
	"gzip": stalledAfter(okHead + "Content-Encoding: gzip\r\n\r\n" + compress(strings.Repeat("a", 1<<18))[:200]),
}

func stalledAfter(reply string) func(*rig, func(web.ClientRequest) *result) (*result, *peer) {
	return func(r *rig, do func(web.ClientRequest) *result) (*result, *peer) {
		res, p := do(web.ClientRequest{URL: r.url}), r.accept()
		p.answer(reply)
		res.wantPending()
		return res, p
	}
}

func TestRequestEndsInAnyStage(t *testing.T) {
	cause := errors.New("enough")
	for stage, reach := range stages {
		for _, how := range []string{"Cancel", "context", "loop"} {
			t.Run(stage+" by "+how, func(t *testing.T) {
				r := newRig(t, web.ClientConfig{MaxConns: 1})
				ctx, cancel := context.WithCancelCause(t.Context())
				defer cancel(nil)
				res, p := reach(r, func(req web.ClientRequest) *result { return r.doContext(ctx, req) })
				switch how {
				case "Cancel":
					res.Cancel(cause)
					assert.Equal(t, "callbacks inside Cancel", res.ends, 0)
				case "context":
					cancel(cause)
				default:
					assert.OK(t, r.loop.Close())
					assert.ErrorIs(t, res.err, eddy.ErrClosed)
					assert.Equal(t, "a later request has ended", r.get(r.url).Ended(), true)
					return
				}
				if res.wantError(cause); p != nil {
					p.awaitEnd()
				} else if stage == "new" {
					r.settle()
					assert.Equal(t, "connections", len(r.peers), 0)
				}
			})
		}
	}
}

func TestCancelFromEachCallback(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	for _, hook := range []func(*result){
		func(res *result) { res.OnInterim(func(web.Response) { res.Cancel(nil) }) },
		func(res *result) { res.OnHead(func(web.Response) { res.Cancel(nil) }) },
		func(res *result) { res.Stream(func([]byte) { res.Cancel(nil) }) },
	} {
		res := r.get(r.url)
		hook(res)
		p := r.accept()
		p.answer("HTTP/1.1 103\r\n\r\n" + okReply)
		res.wantError(context.Canceled)
		p.awaitEnd()
	}
}

func TestIdleConnectionsOfAllOriginsHaveALimit(t *testing.T) {
	r := newRig(t, web.ClientConfig{MaxIdleTotal: 2})
	var servers []*script
	var peers []*peer
	for i := range 3 {
		if i == 2 { // the first origin is now the more recent
			res := r.get(servers[0].url)
			peers[0].answer(okReply)
			res.wantOK()
		}
		servers = append(servers, r.listen())
		res := r.get(servers[i].url)
		peers = append(peers, servers[i].accept())
		peers[i].answer(okReply)
		res.wantOK()
	}
	peers[1].awaitEnd()
	for _, i := range []int{0, 2} {
		res := r.get(servers[i].url)
		peers[i].answer(okReply)
		res.wantOK()
	}
}
