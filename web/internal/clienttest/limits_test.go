package clienttest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

const minute = time.Minute

// around calls try with a limit, with one more and with ten times as much.
func around(t *testing.T, limit int, try func(t *testing.T, n int, over bool)) {
	for _, n := range []int{limit, limit + 1, 10 * limit} {
		t.Run(fmt.Sprint(n), func(t *testing.T) { try(t, n, n > limit) })
	}
}

func TestLimitsOnAResponse(t *testing.T) {
	const maxBody = 100_000
	small := web.ClientConfig{MaxBody: maxBody}
	text := func(n int) string { return strings.Repeat("a", n) }
	padded := func(n int, before, after string) string { return before + text(n-len(before)-len(after)) + after }
	for name, c := range map[string]struct {
		config web.ClientConfig
		limit  int
		reply  func(n int) string
		err    error
	}{
		"head":     {small, 256 << 10, func(n int) string { return padded(n, "HTTP/1.1 204\r\nA: ", "\r\n\r\n") }, web.ErrHeadTooLarge},
		"trailers": {web.ClientConfig{MaxHead: 999}, 999, func(n int) string { return chunked + "0\r\n" + padded(n, "A: ", "\r\n\r\n") }, web.ErrHeadTooLarge},
		"fields":   {small, 1000, func(n int) string { return "HTTP/1.1 204\r\n" + strings.Repeat("A: b\r\n", n) + "\r\n" }, web.ErrHeadTooLarge},
		"interims": {small, 16, func(n int) string { return strings.Repeat("HTTP/1.1 102\r\n\r\n", n) + okReply }, web.ErrMalformed},
		"length":   {small, maxBody, func(n int) string { return sized(okHead, text(n)) }, web.ErrBodyTooLarge},
		"tiny":     {web.ClientConfig{MaxBody: 5}, 5, func(n int) string { return sized(okHead, text(n)) }, web.ErrBodyTooLarge},
		"chunks":   {small, maxBody, func(n int) string { return chunked + fmt.Sprintf("1\r\na\r\n%x\r\n%s\r\n0\r\n\r\n", n-1, text(n-1)) }, web.ErrBodyTooLarge},
		"unframed": {small, maxBody, func(n int) string { return okHead + "\r\n" + text(n) }, web.ErrBodyTooLarge},
		"decoded":  {small, maxBody, func(n int) string { return sized(okHead+"Content-Encoding: gzip\r\n", compress(text(n))) }, web.ErrBodyTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			around(t, c.limit, func(t *testing.T, n int, over bool) {
				r := newRig(t, c.config)
				res, p := r.get(r.url), r.accept()
				p.answer(c.reply(n))
				if p.Close(); over {
					wantParts(t, res.wantError(c.err).err.Error(), fmt.Sprint(c.limit))
				} else {
					assert.OK(t, res.await().err)
				}
				r.settle()
				r.warm()
			})
		})
	}
}

func TestDeclaredLengthIsRefusedAtOnceAndReservesNoMemory(t *testing.T) {
	around(t, 32<<20, func(t *testing.T, n int, over bool) {
		r := newRig(t, web.ClientConfig{})
		allocated := assert.Allocated(func() {
			res := r.get(r.url)
			r.accept().answer(fmt.Sprintf("%sContent-Length: %d\r\n\r\na", okHead, n))
			if over {
				res.wantError(web.ErrBodyTooLarge)
			} else {
				res.wantPending()
			}
		})
		if allocated > 4<<20 {
			t.Errorf("%d bytes were allocated", allocated)
		}
	})
}

func TestConnectionsAreLimited(t *testing.T) {
	burst := func(t *testing.T, config web.ClientConfig, n, maxConns, maxIdle int) {
		r := newRig(t, config)
		r.answerAll(func(string) string { return okReply })
		results := make([]*result, n)
		for i := range results {
			results[i] = r.get(r.url)
		}
		for _, res := range results {
			res.wantOK()
		}
		assert.Equal(t, "connections", len(r.peers), min(n, maxConns))
		r.until("the surplus to close", func() bool { return r.open() <= maxIdle })
		r.settle()
		assert.Equal(t, "idle connections", r.open(), min(n, maxIdle))
	}
	around(t, 8, func(t *testing.T, n int, _ bool) { burst(t, web.ClientConfig{MaxConns: 8}, n, 8, 8) })
	around(t, 3, func(t *testing.T, n int, _ bool) { burst(t, web.ClientConfig{MaxIdle: 3}, n, 256, 3) })
	t.Run("by default", func(t *testing.T) { burst(t, web.ClientConfig{}, 257, 256, 64) })
}

func TestWaitingRequestsAreLimited(t *testing.T) {
	const limit = 4096
	r := newRig(t, web.ClientConfig{MaxConns: 1})
	r.get(r.url)
	made, refused := 0, 0
	done := func(_ web.Response, err error) {
		if errors.Is(err, web.ErrTooManyWaiting) {
			refused++
		}
	}
	for _, n := range []int{limit, limit + 1, 10 * limit} {
		for ; made < n; made++ {
			r.Get(t.Context(), r.url, done)
		}
		r.settle()
		assert.Equal(t, "refusals", refused, n-limit)
	}
	r.script = r.listen()
	r.warm()
}

func TestTimeouts(t *testing.T) {
	fromStage := func(name string) func(*rig) *result {
		return func(r *rig) *result {
			res, _ := stages[name](r, r.do)
			return res
		}
	}
	for name, c := range map[string]struct {
		reach func(*rig) *result
		set   web.ClientConfig
		err   error
	}{
		"queue": {func(r *rig) *result {
			r.start(web.ClientRequest{URL: r.url}, -1) // has no deadline while its body is open
			return r.get(r.url)
		}, web.ClientConfig{ConnTimeout: 7 * minute}, web.ErrConnTimeout},
		"handshake": {fromStage("handshake"), web.ClientConfig{ConnTimeout: 7 * minute}, web.ErrConnTimeout},
		"head":      {fromStage("head"), web.ClientConfig{HeadTimeout: 7 * minute}, web.ErrHeadTimeout},
		"body":      {fromStage("body"), web.ClientConfig{BodyTimeout: 7 * minute}, web.ErrBodyTimeout},
	} {
		for limit, config := range map[time.Duration]web.ClientConfig{minute: {}, 7 * minute: c.set} {
			t.Run(fmt.Sprint(name, " ", limit), func(t *testing.T) {
				config.MaxConns = 1
				r := newRig(t, config)
				res := c.reach(r)
				r.pass(limit - time.Millisecond)
				res.wantPending()
				r.pass(2 * time.Millisecond)
				assert.ErrorIs(t, res.wantError(c.err).err, os.ErrDeadlineExceeded)
			})
		}
	}
}

func TestTricklingDoesNotExtendTheHeadTimeout(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	res, p := r.get(r.url), r.accept()
	p.head()
	for _, piece := range []string{"HTTP/1.1 102\r\n\r\n", okHead, "A"} {
		res.wantPending()
		p.WriteString(piece)
		r.pass(20 * time.Second)
	}
	res.wantError(web.ErrHeadTimeout)
}

func TestClocksStopForTheProgram(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	res, p := r.start(web.ClientRequest{URL: r.url}, -1), r.accept()
	r.pass(10 * minute)
	p.answer(chunked)
	r.pass(10 * minute)
	assert.OK(t, res.End())
	for range 3 {
		p.WriteString("1\r\na\r\n")
		r.pass(minute - time.Second)
	}
	res.Pause()
	r.pass(10 * minute)
	res.Resume()
	r.pass(minute - time.Second)
	res.wantPending()
	r.pass(10 * minute)
	res.wantError(web.ErrBodyTimeout)
}

// stallUpload begins a request whose body is far more than the server takes.
func (r *rig) stallUpload() (*result, *peer) {
	r.onPeer = func(p *peer) { p.Pause(stream.Reading) }
	res := r.do(web.ClientRequest{Method: "POST", URL: r.url, Body: make([]byte, 16<<20)})
	return res, r.accept()
}

// passUntilEnd is for a write timeout, which starts again if the kernel finds room for a little more.
func (res *result) passUntilEnd(step time.Duration) *result {
	for i := 0; i < 20 && res.ends == 0; i++ {
		res.rig.pass(step)
	}
	return res
}

func TestWriteTimeout(t *testing.T) {
	r := newRig(t, web.ClientConfig{HeadTimeout: time.Second})
	res, _ := r.stallUpload()
	r.pass(minute - time.Millisecond)
	res.wantPending()
	res.passUntilEnd(minute).wantError(web.ErrWriteTimeout)
}

func TestIdleTimeout(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	p := r.warm()
	for range 2 {
		r.pass(30*time.Second - time.Millisecond)
		res := r.get(r.url)
		p.answer(okReply)
		res.wantOK()
	}
	r.pass(30*time.Second - time.Millisecond)
	assert.Equal(t, "the connection has ended", p.ended, false)
	r.pass(time.Millisecond)
	p.awaitEnd()
	r.warm()
}

func TestCollectedBodiesAreLimitedTogether(t *testing.T) {
	eachScheme(t, func(t *testing.T, secure bool) {
		var config web.ClientConfig
		config.Dial.Stream.MaxLoopMemory = 4 << 20
		r := newRig(t, config)
		// begin has all of a body sent but its last byte.
		begin := func(size int) (*result, *peer) {
			res, p := r.get(map[bool]string{false: "http://", true: "https://"}[secure]+r.addr), r.accept()
			if secure {
				p = p.startTLS()
			}
			p.answer(fmt.Sprintf("%sConnection: close\r\nContent-Length: %d\r\n\r\n", okHead, size))
			for left := size - 1; left > 0 && res.ends == 0; left -= 256 << 10 {
				p.Write(make([]byte, min(left, 256<<10)))
				r.settle()
			}
			return res, p
		}
		finish := func(res *result, p *peer) {
			p.WriteString("a")
			assert.OK(t, res.await().err)
		}
		for range 2 {
			cancelled, _ := begin(2 << 20)
			whole, p := begin(2 << 20)
			refused, _ := begin(256 << 10)
			refused.wantError(stream.ErrMemoryLimit)
			finish(begin(64 << 10))
			finish(whole, p)
			cancelled.Cancel(nil)
			cancelled.wantError(context.Canceled)
		}
	})
}

func TestHeadTimeoutFollowsABodyOfAnySize(t *testing.T) {
	eachScheme(t, func(t *testing.T, secure bool) {
		r := newRig(t, web.ClientConfig{})
		for _, size := range []int{1, 2 << 10, 1 << 20} {
			body := strings.Repeat("a", size)
			url := map[bool]string{false: "http://", true: "https://"}[secure] + r.addr
			res, p := r.do(web.ClientRequest{Method: "POST", URL: url, Body: []byte(body)}), r.accept()
			if secure {
				p = p.startTLS()
			}
			p.head()
			p.expect(body)
			r.pass(minute)
			res.wantError(web.ErrHeadTimeout)
		}
	})
}
