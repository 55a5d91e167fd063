package main

import (
	"bytes"
	"crypto/rand"
	"log"

	"example.com/eddy/bench/turn"
)

// Messages are windows on one random pattern, and no two in a row are the same.
const windows = 251

func newPattern(size int) []byte {
	pattern := make([]byte, size+windows)
	_, _ = rand.Read(pattern)
	return pattern
}

// A message is what is sent, and what must arrive for it.
type message struct{ sent, want []byte }

func plainMessages(size int) []message {
	messages, pattern := make([]message, windows), newPattern(size)
	for i := range messages {
		messages[i] = message{pattern[i:][:size], pattern[i:][:size]}
	}
	return messages
}

// An exchange has one message under way. For an echo its two ends are the same. Through a proxy they
// differ, and the message is sent back once it has arrived whole.
type exchange struct {
	near, from, to *end
	index          int
	message        message
	sent, got      int
}

func (c *exchange) push() { c.sent += c.from.send(c.message.sent[c.sent:]) }

// pull reads what has arrived, and reports whether the round trip is over.
func (c *exchange) pull(room []byte) bool {
	n := c.to.receive(room)
	if c.got+n > c.sent || !bytes.HasPrefix(c.message.want[c.got:], room[:n]) {
		log.Fatal("wrong bytes came back")
	}
	c.got += n
	if c.got == len(c.message.want) {
		c.from, c.to, c.sent, c.got = c.to, c.from, 0, 0
		if c.from == c.near {
			return true
		}
	}
	if c.sent < len(c.message.sent) {
		c.push()
	}
	return false
}

// pingPong counts each round trip as batch operations.
func pingPong(conns int, messages []message, batch int, dial func() (near, far *end)) {
	exchanges, ready, room := make([]exchange, conns), newReadySet(), make([]byte, 256<<10)
	for i := range exchanges {
		near, far := dial()
		exchanges[i] = exchange{near: near, from: near, to: far, index: i * 31}
		ready.add(near.fd, i)
		if far != near {
			ready.add(far.fd, i)
		}
	}
	d := driver{conns: conns}
	d.begin = func(conn int) {
		c := &exchanges[conn]
		c.index = (c.index + 1) % len(messages)
		c.message = messages[c.index]
		c.push()
	}
	d.poll = func(ended func(int)) {
		for _, event := range ready.poll(&d.stopwatch) {
			if done := exchanges[event.Fd].pull(room); done {
				ended(int(event.Fd))
			}
		}
	}
	turn.Serve(func() turn.Result { return d.takeTurn().Times(batch) })
}
