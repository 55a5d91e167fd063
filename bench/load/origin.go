package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"time"

	"golang.org/x/sys/unix"

	"example.com/eddy/bench/turn"
	"example.com/eddy/internal/sock"
)

// An origin is the cheapest HTTP server for one page, for a gateway or a client to ask.
type origin struct {
	listener           int
	requestLine, reply []byte
	conns              map[int32]*originConn // by descriptor
	ready              *readySet
}

type originConn struct {
	*end
	request []byte // so far
	unsent  []byte
	began   time.Duration
}

func newOrigin(port int, p page) *origin {
	o := &origin{listener: listen(port), conns: make(map[int32]*originConn), ready: newReadySet()}
	o.requestLine = p.request[:bytes.IndexByte(p.request, '\n')+1]
	o.reply = fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nDate: %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n%s",
		time.Now().UTC().Format(http.TimeFormat), len(p.body), p.body)
	o.ready.add(o.listener, o.listener)
	return o
}

// poll does the I/O that is ready, and calls asked for each connection whose request is now whole.
func (o *origin) poll(w *stopwatch, asked func(*originConn)) {
	for _, event := range o.ready.poll(w) {
		switch c := o.conns[event.Fd]; {
		case c == nil:
			fd, _, err := unix.Accept(o.listener)
			turn.Check(err)
			o.conns[int32(fd)] = &originConn{end: newEnd(fd), request: make([]byte, 0, 4<<10)}
			o.ready.add(fd, fd)
		case len(c.unsent) > 0:
			c.unsent = c.unsent[c.send(c.unsent):]
			if len(c.unsent) == 0 {
				o.ready.change(c.fd, c.fd, unix.EPOLLIN)
			}
		default:
			if whole := o.read(c); whole {
				asked(c)
			}
		}
	}
}

func (o *origin) read(c *originConn) (whole bool) {
	n, err := sock.OS.Read(c.fd, sock.TCP, c.request[len(c.request):cap(c.request)])
	if errors.Is(err, io.EOF) { // a pool may close what it has no room for
		delete(o.conns, int32(c.fd))
		turn.Check(unix.Close(c.fd))
		return false
	}
	c.request = c.request[:len(c.request)+moved(n, err)]
	if !bytes.HasSuffix(c.request, endOfHead) {
		return false
	}
	if !bytes.HasPrefix(c.request, o.requestLine) {
		log.Fatalf("a wrong request came: %q", c.request)
	}
	c.request = c.request[:0]
	return true
}

func (o *origin) answer(c *originConn) {
	c.unsent = o.reply[c.send(o.reply):]
	if len(c.unsent) > 0 {
		o.ready.change(c.fd, c.fd, unix.EPOLLOUT)
	}
}

// paceClient times a client that always has conns requests under way. Between turns they go unanswered,
// and so the client rests.
func (o *origin) paceClient(conns int) {
	var w stopwatch
	var waiting []*originConn
	gather := func(asked func(*originConn)) {
		for len(waiting) < conns {
			o.poll(&w, asked)
		}
	}
	turn.Serve(func() turn.Result {
		w.start()
		gather(func(c *originConn) { waiting = append(waiting, c) }) // before the first turn, the client is still connecting
		w.start()
		for _, c := range waiting {
			c.began = w.now()
			o.answer(c)
		}
		waiting = waiting[:0]
		gather(func(c *originConn) {
			var more bool
			if c.began, more = w.lap(c.began); more {
				o.answer(c)
			} else {
				waiting = append(waiting, c)
			}
		})
		return w.result()
	})
}
