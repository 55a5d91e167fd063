package clienttest_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/wine"
	"example.com/eddy/stream"
	"example.com/eddy/stream/tlsstream"
	"example.com/eddy/web"
)

func TestResponsesWholeAndByteByByte(t *testing.T) {
	for name, c := range map[string]struct {
		method, reply string
		thenEOF       bool
		status        int
		body          string
		reused        bool
		err           error
	}{
		"length":            {reply: okReply, status: 200, body: "ok", reused: true},
		"chunks":            {reply: chunked + "1;a=b\r\no\r\n1\r\nk\r\n0\r\nT: v\r\n\r\n", status: 200, body: "ok", reused: true},
		"until end of file": {reply: okHead + "\r\nok", thenEOF: true, status: 200, body: "ok"},
		"lenient head":      {reply: "HTTP/1.1 404\nA: b\n c\nContent-Length: 2\nContent-Length: 2\n\nno", status: 404, body: "no", reused: true},
		"interim":           {reply: "HTTP/1.1 100\r\n\r\nHTTP/1.1 103\r\nContent-Length: 5\r\n\r\n" + okReply, status: 200, body: "ok", reused: true},
		"HEAD":              {method: "HEAD", reply: okHead + "Content-Length: 99999999999\r\n\r\n", status: 200, reused: true},
		"HEAD, unframed":    {method: "HEAD", reply: okHead + "\r\n", status: 200, reused: true},
		"204":               {reply: "HTTP/1.1 204\r\nTransfer-Encoding: chunked\r\n\r\n", status: 204, reused: true},
		"304":               {reply: "HTTP/1.1 304\r\nContent-Length: 5\r\nContent-Encoding: gzip\r\n\r\n", status: 304, reused: true},
		"HEAD, two lengths": {method: "HEAD", reply: okHead + "Content-Length: 2\r\nContent-Length: 3\r\n\r\n", status: 200},
		"204, two framings": {reply: "HTTP/1.1 204\r\nContent-Length: 0\r\nTransfer-Encoding: chunked\r\n\r\n", status: 204},
		"304, other coding": {reply: "HTTP/1.1 304\r\nTransfer-Encoding: gzip\r\n\r\n", status: 304},
		"103, bad length":   {reply: "HTTP/1.1 103\r\nContent-Length: -1\r\n\r\n" + okReply, status: 200, body: "ok"},
		"close":             {reply: sized(okHead+"Connection: a, Close\r\n", "ok"), status: 200, body: "ok"},
		"1.0":               {reply: sized("HTTP/1.0 200 OK\r\n", "ok"), status: 200, body: "ok"},
		"1.0, keep-alive":   {reply: sized("HTTP/1.0 200 OK\r\nConnection: keep-alive\r\n", "ok"), status: 200, body: "ok", reused: true},
		"bytes left":        {reply: okReply + "HTTP/1.1", status: 200, body: "ok"},
		"gzip":              {reply: sized(okHead+"Content-Encoding: gzip\r\n", compress("ok")), status: 200, body: "ok", reused: true},
		"gzip, unframed":    {reply: okHead + "Content-Encoding: GZIP\r\n\r\n" + compress("o") + compress("k"), thenEOF: true, status: 200, body: "ok"},
		"gzip, empty":       {reply: okHead + "Content-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", status: 200, reused: true},

		"nothing":         {thenEOF: true, err: io.ErrUnexpectedEOF},
		"cut head":        {reply: okHead, thenEOF: true, err: io.ErrUnexpectedEOF},
		"cut body":        {reply: okReply[:len(okReply)-1], thenEOF: true, status: 200, err: io.ErrUnexpectedEOF},
		"cut chunks":      {reply: chunked + "2\r\nok\r\n0\r\n", thenEOF: true, status: 200, err: io.ErrUnexpectedEOF},
		"cut gzip":        {reply: sized(okHead+"Content-Encoding: gzip\r\n", compress("ok")[:20]), status: 200, err: io.ErrUnexpectedEOF},
		"not HTTP":        {reply: "SSH-2.0-server\r\n", err: web.ErrMalformed},
		"unequal lengths": {reply: okHead + "Content-Length: 2\r\nContent-Length: 3\r\n\r\n", err: web.ErrMalformed},
		"two framings":    {reply: okHead + "Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n", err: web.ErrMalformed},
		"bare CR":         {reply: okHead + "A: b\rc", err: web.ErrMalformed},
		"bare LF, chunks": {reply: chunked + "2\n", status: 200, err: web.ErrMalformed},
		"unasked 101":     {reply: "HTTP/1.1 101\r\nConnection: upgrade\r\nUpgrade: a\r\n\r\n", status: 101, err: web.ErrMalformed},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, web.ClientConfig{})
			for _, size := range []int{1000, 1} {
				res := r.do(web.ClientRequest{Method: c.method, URL: r.url})
				p := r.accept()
				p.head()
				for piece := range slices.Chunk([]byte(c.reply), size) {
					p.Write(piece)
					assert.OK(t, r.loop.RunNoWait())
				}
				if c.thenEOF {
					p.Close()
				}
				if c.err != nil {
					assert.Equal(t, "the status", res.wantError(c.err).status, c.status)
				} else {
					res.want(c.status, c.body)
					assert.Equal(t, "contradictory framing is shown", len(res.header["Content-Length"]) > 0 && res.header["Transfer-Encoding"] != nil, false)
				}
				if c.reused {
					res = r.get(r.url)
					p.answer(okReply)
					res.wantOK()
					r.CloseIdleConnections()
				}
				p.awaitEnd()
			}
		})
	}
}

func TestTrailersStayApartFromTheHead(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	res := r.get(r.url + "/a?b#c")
	res.OnHead(func(resp web.Response) { assert.Equal(t, "an early trailer", resp.Trailer().Get("Sum"), "") })
	r.accept().answer(chunked + "2\r\nok\r\n0\r\nSum: 7\r\n\r\n")
	res.wantOK()
	assert.Equal(t, "the trailer", res.trailer.Get("Sum"), "7")
	assert.Equal(t, "the field", res.header.Get("Sum"), "")
	assert.Equal(t, "the length", res.length, -1)
	assert.Equal(t, "the URL", res.url, r.url+"/a?b")
}

func TestUnframedBodyNeedsAnOrderlyEnd(t *testing.T) {
	for name, c := range map[string]struct {
		secure bool
		end    func(lower, upper *stream.Stream)
		err    error
	}{
		"reset":           {false, func(lower, _ *stream.Stream) { lower.Abort(nil) }, io.ErrUnexpectedEOF},
		"close notice":    {true, func(_, upper *stream.Stream) { upper.Close() }, nil},
		"no close notice": {true, func(lower, _ *stream.Stream) { lower.CloseWrite() }, tlsstream.ErrTruncated},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "reset" && wine.Running {
				t.Skip("Wine shows a reset as an end of file")
			}
			r := newRig(t, web.ClientConfig{})
			res := r.get(map[bool]string{false: "http://", true: "https://"}[c.secure] + r.addr)
			p := r.accept()
			lower := p.Stream
			if c.secure {
				p = p.startTLS()
			}
			p.answer(okHead + "\r\nok")
			res.wantPending()
			if c.end(lower, p.Stream); c.err != nil {
				res.wantError(c.err)
			} else {
				res.wantOK()
			}
		})
	}
}

// startTLS makes the peer a server of TLS.
func (p *peer) startTLS() *peer {
	p.rig.t.Helper()
	front, back, err := stream.Pair(p.Loop(), stream.Config{})
	assert.OK(p.rig.t, err)
	front.Write(p.got)
	stream.Relay(p.Stream, front, nil)
	return p.rig.watch(assert.Must(tlsstream.Server(back, cert.Server(), tlsstream.Config{})).Stream)
}

func TestInterimResponsesAreShown(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	var seen []string
	note := func(resp web.Response) { seen = append(seen, fmt.Sprint(resp.Status(), resp.Header().Values("Link"))) }
	res := r.get(r.url)
	res.OnInterim(note)
	res.OnHead(note)
	r.accept().answer("HTTP/1.1 103\r\nLink: a\r\n\r\nHTTP/1.1 102\r\n\r\n" + okReply)
	res.wantOK()
	assert.Equal(t, "the heads", strings.Join(seen, ", "), "103 [a], 102 [], 200 []")
}

func TestPausedBodyOutlastsItsConnection(t *testing.T) {
	for name, end := range map[string]func(*stream.Stream){"close": (*stream.Stream).Close, "reset": func(s *stream.Stream) { s.Abort(nil) }} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, web.ClientConfig{})
			res, got := r.get(r.url), ""
			res.Stream(func(piece []byte) {
				got += string(piece)
				res.Pause()
			})
			p := r.accept()
			p.answer(chunked + "1\r\na\r\n1\r\nb\r\n0\r\n\r\n")
			r.until("a piece", func() bool { return got != "" })
			end(p.Stream)
			for _, want := range []string{"a", "ab"} {
				res.wantPending()
				assert.Equal(t, "the pieces", got, want)
				res.Resume()
			}
			res.want(200, "")
		})
	}
}

func TestUpgradeHandsOverTheStream(t *testing.T) {
	r := newRig(t, web.ClientConfig{MaxConns: 1})
	req := web.ClientRequest{URL: r.url, Header: fields("Connection", "Upgrade", "Upgrade", "a, chat")}
	const switched = "HTTP/1.1 101\r\nConnection: upgrade\r\nUpgrade: Chat\r\n\r\nearly"
	var mine *peer
	r.Do(t.Context(), req, func(resp web.Response, err error) {
		assert.OK(t, err)
		mine = r.watch(assert.Must(resp.Hijack()))
		_, err = resp.Hijack()
		assert.ErrorIs(t, err, web.ErrEnded)
	})
	theirs := r.accept()
	theirs.answer(switched)
	r.until("the upgrade", func() bool { return mine != nil })
	mine.expect("early")

	notTaken := r.do(req)
	p := r.accept()
	p.answer(switched)
	notTaken.want(101, "")
	p.awaitEnd()

	other := r.do(req)
	r.accept().answer(strings.Replace(switched, "Chat", "other", 1))
	other.wantError(web.ErrMalformed)

	declined := r.do(req)
	r.accept().answer(okReply)
	declined.wantOK()

	r.pass(5 * minute)
	mine.WriteString("late")
	theirs.expect("late")
}

func TestBodyThatCameInPiecesIsTheCallersForGood(t *testing.T) {
	const size = 300_000
	r := newRig(t, web.ClientConfig{})
	site := serveGo(t, false, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, strings.Repeat(r.URL.RawQuery, size)) }).URL
	kept := make(map[string][]byte)
	for i, letter := range []string{"a", "b", "c", "d"} {
		call := r.Get(t.Context(), site+"?"+letter, func(resp web.Response, err error) {
			assert.OK(t, err)
			if i%2 == 0 {
				assert.Equal(t, "the lent bytes", bytes.Count(resp.PeekBody(), []byte(letter)), size)
			}
			kept[letter] = resp.Body()
		})
		r.until("the response", call.Ended)
	}
	assert.Equal(t, "responses", len(kept), 4)
	for letter, body := range kept {
		assert.Equal(t, "the bytes of "+letter, bytes.Count(body, []byte(letter)), size)
	}
}

func TestHandlesNeverReachALaterRequest(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	var kept web.Response
	var header web.Header
	var body []byte
	old := r.Start(t.Context(), web.ClientRequest{URL: r.url}, 0, func(resp web.Response, _ error) {
		kept, header, body = resp, resp.Header(), resp.Body()
	})
	p := r.accept()
	p.answer(sized(okHead+"Owner: first\r\n", "first"))
	r.until("the first response", old.Ended)

	second := r.start(web.ClientRequest{URL: r.url}, -1)
	second.OnHead(func(web.Response) {
		shown := fmt.Sprint(kept.Status(), kept.Header().Clone(), header.Clone(), kept.Trailer().Clone(), len(kept.Body()), len(kept.URL()), kept.TLS())
		assert.Equal(t, "what the old handles show", shown, "0 map[] map[] map[] 0 0 <nil>")
	})
	for _, call := range []web.Call{old, {}} {
		_, err := call.Write([]byte("x"))
		assert.ErrorIs(t, err, web.ErrEnded)
		assert.ErrorIs(t, call.AddTrailer("A", "b"), web.ErrEnded)
		assert.ErrorIs(t, call.End(), web.ErrEnded)
		assert.Equal(t, "Full", call.Full(), true)
		call.Stream(func([]byte) { t.Error("an old handle got a piece") })
		call.OnHead(func(web.Response) { t.Error("an old handle got a head") })
		call.Pause()
		call.Cancel(nil)
	}
	assert.OK(t, second.End())
	p.answer(sized(okHead+"Owner: other\r\n", "other"))
	p.expect("0\r\n\r\n")
	second.want(200, "other")
	assert.Equal(t, "the body that was kept", string(body), "first")
}

func TestPanicEndsOnlyItsRequest(t *testing.T) {
	panics := 0
	r := newRigOn(t, eddy.Config{OnPanic: func(*eddy.PanicError) { panics++ }}, web.ClientConfig{})
	r.answerAll(func(string) string { return okReply })
	for _, url := range []string{"bad", r.url} {
		r.Get(context.Background(), url, func(web.Response, error) { panic("in done") })
	}
	inHead, inData, bystander := r.get(r.url), r.get(r.url), r.get(r.url)
	inHead.OnHead(func(web.Response) { panic("in OnHead") })
	inData.Stream(func([]byte) { panic("in Stream") })
	inHead.wantError(eddy.ErrPanicked)
	inData.wantError(eddy.ErrPanicked)
	bystander.wantOK()
	r.until("the panics", func() bool { return panics == 4 })
	r.get(r.url).want(http.StatusOK, "ok")
}

func TestPanicWhileTheLoopClosesLeavesNoRequestUnended(t *testing.T) {
	r := newRigOn(t, eddy.Config{OnPanic: func(*eddy.PanicError) {}}, web.ClientConfig{})
	ends := 0
	for range 3 {
		r.Get(context.Background(), r.url, func(web.Response, error) {
			ends++
			panic("in done")
		})
	}
	assert.OK(t, r.loop.Close())
	assert.Equal(t, "requests that have ended", ends, 3)
}
