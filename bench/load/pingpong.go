package main

import (
	"bytes"
	"crypto/rand"
	"log"
	"time"

	"example.com/eddy/bench/turn"
)

// Messages are windows on one random pattern, and no two in a row are the same.
const windows = 251

func newPattern(size int) []byte {
	pattern := make([]byte, size+windows)
	_, _ = rand.Read(pattern)
	return pattern
}

// An exchange has one message under way. For an echo its two ends are the same. Through a proxy they
// differ, and the message is sent back once it has arrived whole.
type exchange struct {
	near, from, to *end
	window         int
	message        []byte
	sent, got      int
	began          time.Duration
}

func (c *exchange) push() { c.sent += c.from.send(c.message[c.sent:]) }

// pull reads what has arrived, and reports whether the round trip is over.
func (c *exchange) pull(room []byte) bool {
	n := c.to.receive(room)
	if c.got+n > c.sent || !bytes.Equal(room[:n], c.message[c.got:c.got+n]) {
		log.Fatal("wrong bytes came back")
	}
	c.got += n
	if c.got == len(c.message) {
		c.from, c.to, c.sent, c.got = c.to, c.from, 0, 0
		if c.from == c.near {
			return true
		}
	}
	if c.sent < len(c.message) {
		c.push()
	}
	return false
}

func pingPong(conns, size int, dial func() (near, far *end)) {
	exchanges, ready, pattern, room := make([]exchange, conns), newReadySet(), newPattern(size), make([]byte, 256<<10)
	for i := range exchanges {
		near, far := dial()
		exchanges[i] = exchange{near: near, from: near, to: far, window: i * 31}
		ready.add(near.fd, i)
		if far != near {
			ready.add(far.fd, i)
		}
	}
	begin := func(c *exchange, now time.Duration) {
		c.window = (c.window + 1) % windows
		c.message, c.began = pattern[c.window:][:size], now
		c.push()
	}
	var w stopwatch
	turn.Serve(func() turn.Result {
		w.start()
		for i := range exchanges {
			begin(&exchanges[i], w.now())
		}
		for open := conns; open > 0; {
			for _, event := range ready.poll(&w) {
				c := &exchanges[event.Fd]
				if done := c.pull(room); !done {
					continue
				}
				if now, more := w.lap(c.began); more {
					begin(c, now)
				} else {
					open--
				}
			}
		}
		return w.result()
	})
}
