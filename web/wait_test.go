package web_test

import (
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

// passJustUnder lets all but a moment of d go by, in which nothing may come, and then the rest.
func (c *wire) passJustUnder(d time.Duration) {
	c.t.Helper()
	c.pass(d - time.Millisecond)
	c.expect("", "")
	c.pass(time.Millisecond)
}

func TestSilentClientIsClosedWithoutAReply(t *testing.T) {
	c := newWire(t, tellPath, web.Config{})
	c.passJustUnder(10 * time.Second)
	c.expect("", "<EOF>")
	assert.Equal(t, "the requests logged", len(*c.outcomes), 0)
}

func TestTricklingDoesNotExtendTheHeadTimeout(t *testing.T) {
	for _, first := range []bool{true, false} {
		c := newWire(t, tellPath, web.Config{})
		if first {
			c.pass(time.Second) // it counts from the accept
		} else {
			c.expect(request("GET /"), ok("/"))
			c.pass(70 * time.Second)
			c.expect("GET /", "")
			c.pass(time.Second)
		}
		for range 8 {
			c.expect("x", "")
			c.pass(time.Second)
		}
		c.passJustUnder(time.Second)
		c.expectRefusal("", 408, "head")
		assert.ErrorIs(t, c.lastOutcome().Err, web.ErrHeadTimeout)
	}
}

func TestIdleTimeoutCountsFromTheLastReply(t *testing.T) {
	var list []parked
	c := newWire(t, parking(&list), web.Config{})
	c.expect(request("GET /later"), "")
	c.pass(70 * time.Second)
	list[0].w.End()
	c.expect("", ok(""))
	c.pass(70 * time.Second)
	c.expect(request("GET /")+"\r\n", ok("/"))
	c.passJustUnder(75 * time.Second)
	c.expect("", "<EOF>")
	assert.Equal(t, "the duration", (*c.outcomes)[0].Duration, 70*time.Second)
}

func TestStalledBodyTimesOut(t *testing.T) {
	c := newWire(t, tellLength, web.Config{})
	c.expect(request("POST /", "Content-Length: 10"), "")
	for range 3 {
		c.pass(59 * time.Second)
		c.expect("x", "")
	}
	c.passJustUnder(time.Minute)
	c.expectRefusal("", 408, "body")
	assert.ErrorIs(t, c.lastOutcome().Err, web.ErrBodyTimeout)

	skipping := newWire(t, tellPath, web.Config{})
	skipping.expect(request("POST /", "Content-Length: 10"), ok("/"))
	skipping.passJustUnder(time.Minute)
	skipping.expect("", "<EOF>")
}

func TestClientThatTakesNoReplyTimesOut(t *testing.T) {
	c := newWire(t, func(w web.Writer, _ web.Request) { w.Write(streamtest.Noise(1 << 20)) }, web.Config{})
	c.Pause(stream.Reading)
	c.expect(request("GET /"), "")
	c.pass(time.Minute - time.Millisecond)
	assert.Equal(t, "the requests ended", len(*c.outcomes), 0)
	c.pass(time.Millisecond)
	assert.ErrorIs(t, c.lastOutcome().Err, web.ErrWriteTimeout)
}

func TestShortIdleTimeoutDoesNotCutAReplyThatWaits(t *testing.T) {
	for _, size := range []int{10, 1 << 20} {
		body := string(streamtest.Noise(size))
		c := newWire(t, func(w web.Writer, _ web.Request) { w.Send(200, "", []byte(body)) }, web.Config{IdleTimeout: time.Second})
		for text, want := range map[string]string{request("GET /"): ok(body), request("GET /", closing): ok(body, closing) + "<EOF>"} {
			c = c.another()
			c.Pause(stream.Reading)
			c.expect(text, "")
			for range 50 {
				c.pass(time.Second)
			}
			c.Resume(stream.Reading)
			assert.Equal(t, "getting the reply", c.ask("") == want, true)
			if text == request("GET /") {
				c.passJustUnder(time.Second)
				c.expect("", "<EOF>")
			}
		}
	}
}
