package clienttest_test

import (
	"bytes"
	"errors"
	"net/http"
	"runtime"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

func TestStreamedBodyInChunks(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	res := r.start(web.ClientRequest{Method: "POST", URL: r.url, Body: []byte("one")}, -1)
	p := r.accept()
	wantParts(t, p.head(), "\r\nTransfer-Encoding: chunked\r\n")
	p.expect("3\r\none\r\n")
	assert.Must(res.Write(nil))
	assert.Must(res.Write([]byte("four")))
	assert.OK(t, res.AddTrailer("Sum", "7"))
	assert.ErrorIs(t, res.AddTrailer("A", "b\r\n"), web.ErrInvalid)
	assert.OK(t, res.End())
	_, err := res.Write([]byte("late"))
	assert.ErrorIs(t, err, web.ErrEnded)
	p.expect("4\r\nfour\r\n0\r\nSum: 7\r\n\r\n")
	p.WriteString(okReply)
	res.wantOK()
	r.get(r.url)
	p.expect("GET /")
}

func TestDeclaredLengthIsKept(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	res := r.start(web.ClientRequest{Method: "PUT", URL: r.url}, 3)
	assert.Must(res.Write([]byte("ab")))
	_, err := res.Write([]byte("cd"))
	assert.ErrorIs(t, err, http.ErrContentLength)
	assert.ErrorIs(t, res.AddTrailer("A", "b"), errors.ErrUnsupported)
	p := r.accept()
	wantParts(t, p.head(), "\r\nContent-Length: 3\r\n")
	p.expect("ab")
	assert.ErrorIs(t, res.End(), http.ErrContentLength)
	res.wantError(http.ErrContentLength)
	p.awaitEnd()
	assert.Equal(t, "further bytes", string(p.got), "")

	r.start(web.ClientRequest{URL: r.url, Body: []byte("ab")}, 1).wantError(http.ErrContentLength)
}

func TestBodyWaitsForContinue(t *testing.T) {
	for name, c := range map[string]struct {
		prompt func(*peer)
		reply  string
	}{
		"100":       {func(p *peer) { p.WriteString("HTTP/1.1 100 Continue\r\n\r\n") }, okReply},
		"a second":  {func(p *peer) { p.rig.pass(time.Millisecond) }, okReply},
		"early 200": {func(p *peer) { p.WriteString(chunked) }, "2\r\nok\r\n0\r\n\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, web.ClientConfig{})
			res, p := stages["expecting"](r, r.do)
			r.pass(time.Second - time.Millisecond)
			assert.Equal(t, "the body before its time", string(p.got), "")
			c.prompt(p)
			p.expect("a")
			p.WriteString(c.reply)
			res.wantOK()
		})
	}
}

func TestRefusedExpectationSendsNoBody(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	res, p := stages["expecting"](r, r.do)
	p.WriteString("HTTP/1.1 401\r\nContent-Length: 2\r\n\r\nn")
	r.pass(2 * time.Second)
	p.WriteString("o")
	res.want(401, "no")
	p.awaitEnd()
	assert.Equal(t, "the body", string(p.got), "")
}

func TestReplyDuringAnUploadIsDelivered(t *testing.T) {
	const tooLarge = "HTTP/1.1 413\r\nContent-Length: 9\r\n\r\n"
	t.Run("and the connection is not reused", func(t *testing.T) {
		r := newRig(t, web.ClientConfig{})
		res, p := r.stallUpload()
		r.settle()
		p.WriteString(tooLarge + "too large")
		res.want(413, "too large")
		p.Resume(stream.Reading)
		p.awaitEnd()
	})
	t.Run("after the write has timed out", func(t *testing.T) {
		r := newRig(t, web.ClientConfig{WriteTimeout: time.Second})
		res, p := r.stallUpload()
		r.settle()
		p.WriteString(tooLarge + "too")
		for range 5 {
			r.pass(2 * time.Second)
		}
		p.WriteString(" large")
		res.want(413, "too large")
	})
	t.Run("after a write has failed", func(t *testing.T) {
		if runtime.GOOS == "windows" {
			t.Skip("on Windows a reset destroys the bytes that are unread")
		}
		r := newRig(t, web.ClientConfig{})
		res, p := r.start(web.ClientRequest{Method: "POST", URL: r.url}, -1), r.accept()
		res.Pause()
		p.answer(tooLarge)
		r.settle()
		p.WriteString("too large")
		r.settle()
		p.Abort(nil)
		r.until("a write to fail", func() bool {
			_, err := res.Write([]byte("a"))
			return err != nil
		})
		res.Resume()
		res.want(413, "too large")
	})
}

func TestLargeUploadFromACallbackDoesNotStopTheReading(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	var second *result
	r.Get(t.Context(), r.url, func(web.Response, error) {
		second = r.do(web.ClientRequest{Method: "PUT", URL: r.url, Body: make([]byte, 16<<20)})
	})
	p := r.accept()
	p.answer(okReply)
	p.Pause(stream.Reading)
	r.until("the second request", func() bool { return second != nil })
	r.settle()
	p.WriteString(okReply)
	second.wantOK()
}

func TestWritesThatIgnoreFullAreLimited(t *testing.T) {
	const limit = 100_000
	around(t, limit, func(t *testing.T, n int, over bool) {
		var config web.ClientConfig
		config.Dial.Stream.MaxOutput = limit
		r := newRig(t, config)
		res := r.start(web.ClientRequest{URL: r.url, Body: make([]byte, n)}, 1<<30)
		assert.Equal(t, "Full", res.Full(), true)
		if _, err := res.Write([]byte("a")); over {
			assert.ErrorIs(t, err, stream.ErrOutputLimit)
			res.wantError(stream.ErrOutputLimit)
		} else {
			assert.OK(t, err)
		}
	})
}

// A pump sends blocks as a producer should, and checks that they come back.
type pump struct {
	*result
	block          []byte
	total          int
	sent, received int
}

func (r *rig) pump(url string, blocks int) *pump {
	p := &pump{result: r.start(web.ClientRequest{Method: "POST", URL: url}, -1), block: streamtest.Noise(50_001)}
	p.total = blocks * len(p.block)
	produce := func() {
		for ; p.sent < p.total && !p.Full(); p.sent += len(p.block) {
			assert.Must(p.Write(p.block))
		}
		if p.sent == p.total {
			assert.OK(r.t, p.End())
		}
	}
	p.OnDrained(produce)
	p.Stream(func(piece []byte) {
		for len(piece) > 0 {
			want := p.block[p.received%len(p.block):]
			n := min(len(piece), len(want))
			if !bytes.Equal(piece[:n], want[:n]) {
				r.t.Fatalf("wrong bytes from %d on", p.received)
			}
			piece, p.received = piece[n:], p.received+n
		}
	})
	produce()
	return p
}

func (p *pump) finish() {
	p.rig.t.Helper()
	p.want(200, "")
	assert.Equal(p.rig.t, "bytes received", p.received, p.total)
}

func TestBothBodiesStreamAtOnce(t *testing.T) {
	eachScheme(t, func(t *testing.T, secure bool) {
		r := newRig(t, web.ClientConfig{MaxBody: 1})
		r.pump(serveGo(t, secure, echo).URL, 200).finish()
	})
}
