package netconn

import (
	"net"
	"sync"

	"example.com/eddy/stream"
)

// backlog is how many connections may wait for Accept before the server stops accepting. It goes on
// at half that.
const backlog = 64

// A Listener is a server as a [net.Listener]. While nobody calls Accept, about a hundred connections
// wait in it, and the rest in the kernel's backlog.
type Listener struct {
	srv    *stream.Server
	ready  chan struct{} // holds a token if it is worth looking at the queue
	closed chan struct{}

	mu     sync.Mutex
	queue  []*Conn
	paused bool
}

// NewListener returns a listener that takes the place of the function given to
// [stream.Server.Serve]. The server's group must run for it to accept anything.
func NewListener(srv *stream.Server) *Listener {
	l := &Listener{srv: srv, ready: make(chan struct{}, 1), closed: make(chan struct{})}
	srv.Serve(l.arrive)
	return l
}

// Addr returns the server's address.
func (l *Listener) Addr() net.Addr { return l.srv.Addr() }

// Accept waits for a connection, which is a [*Conn]. It fails with [net.ErrClosed] after Close, and
// also once the server has stopped listening and every connection that it accepted has been
// returned. So [stream.Server.CloseListener] ends a loop of Accept calls without cutting anyone off.
func (l *Listener) Accept() (net.Conn, error) {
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

// Close closes the connections that wait for Accept, and then is [stream.Server.CloseListener]. Those
// that Accept has returned stay open.
func (l *Listener) Close() error {
	l.mu.Lock()
	again, unwanted := l.isClosed(), l.queue
	if l.queue = nil; !again {
		close(l.closed)
	}
	l.mu.Unlock()
	if again {
		return l.fail("close", net.ErrClosed)
	}
	for _, c := range unwanted {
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
	if len(l.queue) == 0 {
		return nil
	}
	c := l.queue[0]
	l.queue[0], l.queue = nil, l.queue[1:]
	l.queueChanged()
	return c
}

// arrive runs on the stream's loop.
func (l *Listener) arrive(s *stream.Stream) {
	c, err := New(s)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil || l.isClosed() {
		s.Abort(err)
		return
	}
	l.queue = append(l.queue, c)
	l.queueChanged()
}

func (l *Listener) queueChanged() {
	switch n := len(l.queue); {
	case n >= backlog && !l.paused:
		l.paused = true
		l.srv.Serve(nil)
	case n <= backlog/2 && l.paused:
		l.paused = false
		l.srv.Serve(l.arrive)
	}
	if len(l.queue) > 0 {
		select {
		case l.ready <- struct{}{}:
		default:
		}
	}
}
