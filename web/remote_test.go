package web_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

// remoteSite returns a site that leaves every reply to the test.
func remoteSite(t *testing.T, config web.Config) (s *site, next func() *web.Remote) {
	t.Helper()
	remotes := make(chan *web.Remote, 10)
	s = newSite(t, func(w web.Writer, _ web.Request) { remotes <- w.Remote() }, config)
	return s, func() *web.Remote { return await(t, remotes) }
}

func remoteExpectEnded(t *testing.T, r *web.Remote, cause error) {
	t.Helper()
	_, err := r.Write([]byte("late"))
	do := r.Do(func(web.Writer, web.Request) { t.Error("Do ran") })
	for _, err := range []error{err, do, r.Text(200, "late"), r.Send(200, "", nil), r.End()} {
		assert.ErrorIs(t, err, web.ErrEnded)
		assert.ErrorIs(t, err, cause)
	}
	r.Abort(nil)
}

func TestRemoteNeverReachesTheNextRequest(t *testing.T) {
	s, next := remoteSite(t, web.Config{})
	v := s.dial(request("GET /1") + request("GET /2"))
	first, body := next(), []byte("one")
	assert.OK(t, first.Send(201, "a/b", body))
	clear(body)
	remoteExpectEnded(t, first, web.ErrEnded)
	assert.Equal(t, "type", v.expect(201, "one").Header.Get("Content-Type"), "a/b")
	second := next()
	remoteExpectEnded(t, first, web.ErrEnded)
	assert.OK(t, second.Text(200, "two"))
	v.expect(200, "two")
	remoteExpectEnded(t, web.Writer{}.Remote(), web.ErrEnded)
}

func TestRemoteSendsALargeBodyWithItsLength(t *testing.T) {
	s, next := remoteSite(t, web.Config{})
	v, text := s.dial(request("HEAD /")+request("GET /")+request("GET /")), strings.Repeat("0123456789", 20_000)
	for range 2 {
		body := []byte(text)
		assert.OK(t, next().Send(201, "a/b", body))
		clear(body)
	}
	head := assert.Must(http.ReadResponse(v.in, &http.Request{Method: "HEAD"}))
	for _, response := range []*http.Response{head, v.expect(201, text)} {
		assert.Equal(t, "length", response.ContentLength, int64(len(text)))
		assert.Equal(t, "type", response.Header.Get("Content-Type"), "a/b")
	}
	assert.OK(t, next().Text(200, text))
	v.expect(200, text)
}

func TestRemoteCallsThatTheEndOvertakesDoNothing(t *testing.T) {
	var first web.Writer
	c := newWire(t, func(w web.Writer, r web.Request) {
		if r.Path() == "/1" {
			first = w
			assert.Equal(t, "handle", w.Remote(), w.Remote())
			assert.OK(t, w.Remote().Do(func(w web.Writer, _ web.Request) {
				assert.ErrorIs(t, w.Text(200, "late"), web.ErrEnded)
				first = web.Writer{}
			}))
			assert.OK(t, w.Remote().Text(200, "late"))
			w.Send(204, "", nil)
		}
	}, web.Config{})
	c.expect(request("GET /1")+request("GET /2"), "HTTP/1.1 204 No Content\r\n\r\n")
	assert.Equal(t, "Do has run", first, web.Writer{})
}

func TestRemoteRefusesABadReplyAtOnce(t *testing.T) {
	s, next := remoteSite(t, web.Config{})
	v, r := s.dial(request("GET /")), next()
	assert.ErrorIs(t, r.Text(99, ""), web.ErrInvalid)
	assert.ErrorIs(t, r.Send(200, "a\r\nb", nil), web.ErrInvalid)
	assert.ErrorIs(t, r.Text(204, "x"), http.ErrBodyNotAllowed)
	fmt.Fprint(r, "body")
	assert.Equal(t, "Text after Write fails", r.Text(200, "x") != nil, true)
	assert.OK(t, r.End())
	r.Abort(nil)
	v.expect(200, "body")
}

func TestRemoteCallsKeepTheirOrder(t *testing.T) {
	s, next := remoteSite(t, web.Config{})
	v, r := s.dial(request("GET /path")), next()
	assert.OK(t, r.Do(func(w web.Writer, r web.Request) {
		assert.OK(t, w.AddHeader("Path", r.Path()))
		w.Start(202, -1)
	}))
	var want strings.Builder
	for i := range 500 {
		fmt.Fprint(io.MultiWriter(r, &want), i, ",")
		if i%3 == 0 {
			assert.OK(t, r.Do(func(w web.Writer, _ web.Request) { w.WriteString("do,") }))
			want.WriteString("do,")
		}
	}
	assert.OK(t, r.End())
	assert.Equal(t, "field", v.expect(202, want.String()).Header.Get("Path"), "/path")
}

func TestRemoteWritesDoNotInterleave(t *testing.T) {
	s, next := remoteSite(t, web.Config{})
	v, r := s.dial(request("GET /")), next()
	a, b := strings.Repeat("a", 1<<20), strings.Repeat("b", 1<<20)
	var writers sync.WaitGroup
	writers.Go(func() { fmt.Fprint(r, a) })
	writers.Go(func() { fmt.Fprint(r, b) })
	go func() {
		writers.Wait()
		r.End()
	}()
	_, got := v.reply()
	assert.Equal(t, "whole writes", got == a+b || got == b+a, true)
}

func TestRemoteWriteWaitsForTheClient(t *testing.T) {
	var w web.Writer
	c := newWire(t, func(writer web.Writer, _ web.Request) { w = writer }, web.Config{})
	c.ask(request("GET /"))
	c.Pause(stream.Reading)
	r, failed := w.Remote(), make(chan error, 1)
	go func() {
		n, err := r.Write(make([]byte, 8<<20))
		assert.Equal(t, "little was taken", n < 512<<10, true)
		failed <- err
	}()
	assert.Eventually(t, "the reply is full", func() bool {
		c.pass(0)
		return w.Full()
	})
	c.pass(2 * time.Minute)
	assert.ErrorIs(t, await(t, failed), web.ErrWriteTimeout)
	remoteExpectEnded(t, r, web.ErrWriteTimeout)
}

func TestRemoteAbortsAReplyThatGoesWrong(t *testing.T) {
	cause := errors.New("no luck")
	for want, act := range map[error]func(*web.Remote){
		cause:                 func(r *web.Remote) { r.Abort(cause) },
		http.ErrContentLength: func(r *web.Remote) { fmt.Fprint(r, "too long") },
	} {
		s, next := remoteSite(t, web.Config{})
		v, r := s.dial(request("GET /")), next()
		assert.OK(t, r.Do(func(w web.Writer, _ web.Request) { w.Start(200, 2) }))
		act(r)
		_, err := io.ReadAll(assert.Must(http.ReadResponse(v.in, nil)).Body)
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
		assert.ErrorIs(t, s.outcome().Err, want)
		remoteExpectEnded(t, r, want)
	}
}

func TestRemotePanicEndsOnlyItsConnection(t *testing.T) {
	panics := make(chan *eddy.PanicError, 1)
	s, next := remoteSite(t, web.Config{OnPanic: func(p *eddy.PanicError) { panics <- p }})
	v, r := s.dial(request("GET /")), next()
	other, otherRemote := s.dial(request("GET /")), next()
	assert.OK(t, r.Do(func(web.Writer, web.Request) { panic("oops") }))
	v.expect(500, "the handler failed\n")
	assert.Equal(t, "panic", await(t, panics).Value, "oops")
	otherRemote.Text(200, "fine")
	other.expect(200, "fine")
}

func TestRemoteFailsOnceTheLoopHasClosed(t *testing.T) {
	var r *web.Remote
	c := newWire(t, func(w web.Writer, _ web.Request) { r = w.Remote() }, web.Config{})
	c.ask(request("GET /"))
	assert.OK(t, c.loop.Close())
	remoteExpectEnded(t, r, eddy.ErrClosed)
}

// remoteFlood writes until that fails, or the test ends.
func remoteFlood(t *testing.T, w io.Writer) (err error) {
	for piece := make([]byte, 4096); err == nil && t.Context().Err() == nil; {
		_, err = w.Write(piece)
	}
	return err
}

func TestRemoteStopsAProducerForHEAD(t *testing.T) {
	s, next := remoteSite(t, web.Config{})
	v, r, failed := s.dial(request("HEAD /")+request("GET /")), next(), make(chan error, 1)
	go func() { failed <- remoteFlood(t, r) }()
	assert.ErrorIs(t, await(t, failed), web.ErrEnded)
	assert.OK(t, s.outcome().Err)
	assert.OK(t, next().Text(200, "next"))
	assert.Must(http.ReadResponse(v.in, &http.Request{Method: "HEAD"}))
	v.expect(200, "next")
}
