package netconn

import (
	"net"
	"sync"

	"example.com/eddy/internal/env"
	"example.com/eddy/internal/queue"
	"example.com/eddy/stream"
)

// backlog is how many connections may wait for Accept before the server stops accepting. It resumes
// at half that.
const backlog = 64

// A Listener is a server as a [net.Listener]. While nobody calls Accept, about a hundred connections
// wait in it, and the rest in the kernel's backlog.
type Listener struct {
	srv    *stream.Server
	ready  chan struct{} // holds a token if conns may not be empty
	closed chan struct{}

	mu     sync.Mutex
	conns  queue.FIFO[*Conn]
	paused bool
}

// NewListener returns a listener that takes the place of the function given to
// [stream.Server.Serve]. The server's group must run for it to accept anything.
func NewListener(srv *stream.Server) *Listener {
	l := &Listener{srv: srv, ready: make(chan struct{}, 1), closed: make(chan struct{})}
	srv.Serve(l.onAccept)
	return l
}

// Addr returns the server's address.
func (l *Listener) Addr() net.Addr { return l.srv.Addr() }

// Accept waits for a connection, which is a [*Conn]. It fails with [net.ErrClosed] after Close, and
// also once the server has stopped listening and every connection that it accepted has been
// returned. So [stream.Server.CloseListener] ends a loop of Accept calls without cutting anyone off.
func (l *Listener) Accept() (net.Conn, error) {
	if err := env.OfServer(l.srv).RequireReal(blockingCode); err != nil {
		return nil, l.fail("accept", err)
	}
	for last := false; ; {
		if c := l.next(); c != nil {
			return c, nil
		}
		if last {
			return nil, l.fail("accept", net.ErrClosed)
		}
		select {
		case <-l.ready:
		case <-l.closed:
			last = true
		case <-l.srv.ListenerClosed():
			last = true
		}
	}
}

// Close closes the connections that wait for Accept, and then calls [stream.Server.CloseListener]. Those
// that Accept has returned stay open.
func (l *Listener) Close() error {
	l.mu.Lock()
	again, unwanted := l.isClosed(), l.conns
	l.conns = queue.FIFO[*Conn]{}
	if !again {
		close(l.closed)
	}
	l.mu.Unlock()
	if again {
		return l.fail("close", net.ErrClosed)
	}
	for unwanted.Len() > 0 {
		c := unwanted.Pop()
		c.post(func() { c.s.Abort(net.ErrClosed) })
	}
	if err := l.srv.CloseListener(); err != nil {
		return l.fail("close", err)
	}
	return nil
}

func (l *Listener) isClosed() bool {
	select {
	case <-l.closed:
		return true
	default:
		return false
	}
}

func (l *Listener) fail(op string, err error) error {
	return &net.OpError{Op: op, Net: l.Addr().Network(), Addr: l.Addr(), Err: err}
}

func (l *Listener) next() *Conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns.Len() == 0 {
		return nil
	}
	c := l.conns.Pop()
	l.queueChanged()
	return c
}

// onAccept runs on the stream's loop.
func (l *Listener) onAccept(s *stream.Stream) {
	c, err := New(s)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil || l.isClosed() {
		s.Abort(err)
		return
	}
	l.conns.Push(c)
	l.queueChanged()
}

func (l *Listener) queueChanged() {
	switch n := l.conns.Len(); {
	case n >= backlog && !l.paused:
		l.paused = true
		l.srv.Serve(nil)
	case n <= backlog/2 && l.paused:
		l.paused = false
		l.srv.Serve(l.onAccept)
	}
	if l.conns.Len() > 0 {
		select {
		case l.ready <- struct{}{}:
		default:
		}
	}
}
