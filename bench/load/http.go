package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"

	"golang.org/x/sys/unix"

	"example.com/eddy/bench/site"
	"example.com/eddy/bench/turn"
)

var endOfHead = []byte("\r\n\r\n")

// An httpLoad asks for one page, depth times at once on each of its connections.
type httpLoad struct {
	page
	depth    int
	batch    []byte // the request, depth times
	goodHead []byte // the last one that was parsed and found right
	clients  []httpClient
	ready    *readySet
	origin   *origin // behind the server, if that is a gateway
	room     []byte
	driver   driver
}

type httpClient struct {
	*end
	due     int    // replies
	partial []byte // a head that has not all arrived
	inBody  bool
	got     int // of the body
}

func newHTTPLoad(p page, depth int) *httpLoad {
	return &httpLoad{page: p, depth: depth, batch: bytes.Repeat(p.request, depth), ready: newReadySet(), room: make([]byte, 256<<10)}
}

func (l *httpLoad) ask(c *httpClient) {
	c.due = l.depth
	if c.send(l.batch) != len(l.batch) {
		log.Fatal("the requests do not fit the socket")
	}
}

// pull checks what has arrived, and reports whether all the replies are in.
func (l *httpLoad) pull(c *httpClient) bool {
	p := l.room[:c.receive(l.room)]
	if len(p) == 0 {
		return false
	}
	if len(c.partial) > 0 {
		p, c.partial = append(c.partial, p...), nil
	}
	for len(p) > 0 {
		if c.due == 0 {
			log.Fatalf("bytes follow the last reply: %.80q", p)
		}
		if !c.inBody {
			n := l.checkHead(p)
			if n == 0 {
				c.partial = bytes.Clone(p)
				break
			}
			p, c.inBody, c.got = p[n:], true, 0
		}
		n := min(len(p), len(l.body)-c.got)
		if !bytes.Equal(p[:n], l.body[c.got:c.got+n]) {
			log.Fatal("a wrong body came back")
		}
		p, c.got = p[n:], c.got+n
		if c.got == len(l.body) {
			c.inBody, c.due = false, c.due-1
		}
	}
	return c.due == 0
}

// checkHead returns the length of the head that p begins with, or zero if that is not whole. A server's
// heads differ only in their dates, so nearly all are checked by comparing them with the last.
func (l *httpLoad) checkHead(p []byte) int {
	if l.goodHead != nil && bytes.HasPrefix(p, l.goodHead) {
		return len(l.goodHead)
	}
	n := bytes.Index(p, endOfHead)
	if n < 0 {
		return 0
	}
	l.goodHead = bytes.Clone(p[:n+len(endOfHead)])
	reply := turn.Must(http.ReadResponse(bufio.NewReader(bytes.NewReader(l.goodHead)), nil))
	if reply.StatusCode != http.StatusOK || reply.ContentLength != int64(len(l.body)) || reply.Close || reply.Header.Get("Content-Type") == "" {
		log.Fatalf("a wrong head came back: %q", l.goodHead)
	}
	return len(l.goodHead)
}

func (l *httpLoad) connect(port, conns int) *httpLoad {
	for i := range conns {
		e := newEnd(connect(unix.SOCK_STREAM, port))
		e.blocking = false
		l.clients = append(l.clients, httpClient{end: e})
		l.ready.add(e.fd, i)
	}
	return l
}

func (l *httpLoad) takeTurn() turn.Result {
	l.driver.conns, l.driver.poll = len(l.clients), l.poll
	l.driver.begin = func(conn int) { l.ask(&l.clients[conn]) }
	return l.driver.takeTurn().Times(l.depth)
}

func (l *httpLoad) poll(ended func(int)) {
	if l.origin != nil {
		l.origin.poll(&l.driver.stopwatch, l.origin.answer)
	}
	for _, event := range l.ready.poll(&l.driver.stopwatch) {
		if done := l.pull(&l.clients[event.Fd]); done {
			ended(int(event.Fd))
		}
	}
}

// hold opens a connection, which stays idle after one request.
func (l *httpLoad) hold(port int) {
	c := httpClient{end: newEnd(connect(unix.SOCK_STREAM, port))}
	l.ask(&c)
	for done := false; !done; {
		done = l.pull(&c)
	}
}

// countAllocations takes turns, and asks the server before and after each how much it has allocated.
func (l *httpLoad) countAllocations(port int) {
	e := newEnd(connect(unix.SOCK_STREAM, port))
	replies := bufio.NewReader(e)
	count := func() (n int) {
		turn.Must(e.Write(get(site.AllocationsPath, "")))
		body := turn.Must(io.ReadAll(turn.Must(http.ReadResponse(replies, nil)).Body))
		turn.Must(fmt.Sscan(string(body), &n))
		return n
	}
	turn.Serve(func() turn.Result {
		before := count()
		result := l.takeTurn()
		result.Allocations = count() - before
		return result
	})
}
