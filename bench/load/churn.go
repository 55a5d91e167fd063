package main

import (
	"bytes"
	"log"
	"time"

	"golang.org/x/sys/unix"

	"example.com/eddy/bench/turn"
)

// churn has each client connect, exchange 64 bytes and close, again and again.
func churn(port, clients int) {
	const size = 64
	type client struct {
		end
		began time.Duration
	}
	list, ready, pattern, room := make([]client, clients), newReadySet(), newPattern(size), make([]byte, 2*size)
	message := func(c *client) []byte { return pattern[c.began%windows:][:size] }
	begin := func(i int, now time.Duration) {
		c := &list[i]
		c.fd, c.began = connect(unix.SOCK_STREAM, port), now
		c.send(message(c))
		ready.add(c.fd, i)
	}
	var w stopwatch
	turn.Serve(func() turn.Result {
		w.start()
		for i := range list {
			begin(i, w.now())
		}
		for open := clients; open > 0; {
			for _, event := range ready.poll(&w) {
				c := &list[event.Fd]
				if !bytes.Equal(room[:c.receive(room)], message(c)) {
					log.Fatal("wrong bytes came back")
				}
				turn.Check(unix.Close(c.fd))
				if now, more := w.lap(c.began); more {
					begin(int(event.Fd), now)
				} else {
					open--
				}
			}
		}
		return w.result()
	})
}
