package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"

	"example.com/eddy"
	"example.com/eddy/stream"
	"example.com/eddy/stream/tlsstream"
	"example.com/eddy/web/internal/http1"
)

// A TunnelError says that a proxy has refused to connect to a server, as it is asked to for https and for an upgrade.
type TunnelError struct {
	Status int // of the proxy's response
}

func (e *TunnelError) Error() string {
	return fmt.Sprintf("web: the proxy refused the tunnel: %d %s", e.Status, http.StatusText(e.Status))
}

// A clientConn is one connection of a client. Its callbacks note what has happened, and leave the rest to its call.
type clientConn struct {
	pool *connPool
	s    *stream.Stream // nil until it is dialled
	x    *call          // nil while it is idle

	connected  bool
	tunneling  bool // the proxy has yet to answer CONNECT
	used       bool // it has carried a whole request and its response
	badFraming bool // a head has had faulty framing fields, so what follows its response cannot be trusted
	atEOF      bool
	err        error // of a stream that has closed
	idleUntil  eddy.Instant

	// What the stream is set to.
	timeouts stream.Timeouts
	paused   bool
}

// As for a server, a connection has a Drained callback only while it waits for that.
var clientHandler, clientDrainingHandler stream.Handler

func init() {
	of := stream.Value[clientConn]
	clientHandler = stream.Handler{
		Connected: func(s *stream.Stream) {
			of(s).connected = true
			of(s).changed()
		},
		Data:    func(s *stream.Stream, _ stream.Input) { of(s).changed() },
		Timeout: func(s *stream.Stream, d stream.Direction) { of(s).timedOut(d) },
		EOF: func(s *stream.Stream) {
			c := of(s)
			c.atEOF = true
			c.changed()
		},
		Closed: func(s *stream.Stream, err error) {
			c := of(s)
			c.err = cmp.Or(err, s.Err())
			c.changed()
		},
	}
	clientDrainingHandler = clientHandler
	clientDrainingHandler.Drained = func(s *stream.Stream) {
		if x := of(s).x; x != nil {
			x.flushing = false
			x.advance(false)
		}
	}
}

func (c *clientConn) changed() {
	if c.x != nil {
		c.x.advance(false)
	} else if !c.isQuiet() {
		c.pool.dropIdle(c)
	}
}

func (c *clientConn) timedOut(d stream.Direction) {
	switch x := c.x; {
	case x == nil:
		c.pool.dropIdle(c)
	case d != stream.Writing:
		x.fail(ErrBodyTimeout)
	case x.stage == callReadsBody: // the server has answered without the rest of the request
		x.cutShort = true
		x.advance(false)
	default:
		x.fail(ErrWriteTimeout)
	}
}

func (c *clientConn) hasEnded() bool { return c.atEOF || c.err != nil }

// isQuiet reports whether a request could be sent: the server has neither said anything nor gone.
func (c *clientConn) isQuiet() bool { return !c.atEOF && c.s.Err() == nil && c.s.Input().Len() == 0 }

var errUnaskedInput = &causeError{"the server has sent bytes before it was asked", ErrMalformed}

// endCause says why a connection that is not quiet will bring no head.
func (c *clientConn) endCause() error {
	switch err := c.s.Err(); {
	case err != nil:
		return cmp.Or(c.err, err)
	case c.s.Input().Len() > 0:
		return errUnaskedInput
	case c.x.heard:
		return errCutHead
	}
	return errNoResponse
}

func (c *clientConn) dial() error {
	p, first := c.pool, cmp.Or(c.pool.proxy, c.pool.server)
	s, err := stream.Dial(context.Background(), p.client.calls.loop, "tcp", first.Host, p.client.config.Dial)
	if err != nil {
		return err
	}
	stream.SetValue(s, c)
	c.use(s)
	if first.Scheme == "https" {
		if err := c.startTLS(first); err != nil {
			return err
		}
	}
	c.tunneling = p.proxy != nil && p.key.tunnel
	if c.tunneling {
		head := fmt.Appendf(nil, "CONNECT %[1]s HTTP/1.1\r\nHost: %[1]s\r\n", p.server.Host)
		c.s.Write(append(p.appendProxyAuth(head), "\r\n"...))
	}
	return nil
}

func (p *connPool) appendProxyAuth(head []byte) []byte {
	if p.proxy.User == nil {
		return head
	}
	return http1.AppendField(head, "Proxy-Authorization", basicAuth(p.proxy.User))
}

func (c *clientConn) use(s *stream.Stream) {
	c.s, c.connected = s, false
	s.SetKeepLoopAlive(false)
	s.SetHandler(&clientHandler)
}

func (c *clientConn) startTLS(peer *url.URL) error {
	config := &c.pool.client.config
	tlsConfig := config.TLS.Clone()
	if tlsConfig.ServerName == "" || peer == c.pool.proxy {
		tlsConfig.ServerName = peer.Hostname()
	}
	secure, err := tlsstream.Client(c.s, tlsConfig, tlsstream.Config{HandshakeTimeout: config.ConnTimeout})
	if err == nil {
		c.use(secure.Stream)
	}
	return err
}

// connect is a call's step while its connection is being made.
func (c *clientConn) connect() bool {
	x := c.x
	switch {
	case c.tunneling:
		more := x.parseHead(nil)
		if x.hasHead {
			c.enterTunnel()
		}
		return more
	case c.hasEnded():
		x.fail(c.endCause())
	case c.connected:
		x.stage = callSendsHead
		x.schedule()
		return true
	}
	return false
}

func (c *clientConn) enterTunnel() {
	x, status := c.x, c.x.head.Status
	x.head.Reset()
	x.attempt, c.tunneling = attempt{}, false
	if status/100 != 2 {
		x.fail(&TunnelError{status})
	} else if c.pool.server.Scheme == "https" {
		if err := c.startTLS(c.pool.server); err != nil {
			x.fail(err)
		}
	}
}

// restingTimeouts are those of a connection that waits for no body. One whose responses each come in a single
// read never has to change them.
func restingTimeouts(config *ClientConfig) stream.Timeouts {
	return stream.Timeouts{Write: config.WriteTimeout}
}

// configure changes only those settings of the stream that differ.
func (c *clientConn) configure(timeouts stream.Timeouts, paused, wantsDrained bool) {
	if c.err != nil {
		return
	}
	if timeouts != c.timeouts {
		c.s.SetTimeouts(timeouts)
	}
	if paused && !c.paused {
		c.s.Pause(stream.Reading)
	} else if c.paused && !paused {
		c.s.Resume(stream.Reading)
	}
	c.timeouts, c.paused = timeouts, paused
	switch draining := c.s.Handler() == &clientDrainingHandler; {
	case wantsDrained && !draining:
		c.s.SetHandler(&clientDrainingHandler)
	case draining && !wantsDrained:
		c.s.SetHandler(&clientHandler)
	}
}

// release ends the client's use of the stream. Like close and abort, it leaves the pool to the caller.
func (c *clientConn) release() {
	c.configure(stream.Timeouts{}, false, false)
	c.s.SetHandler(nil)
}

func (c *clientConn) close() {
	c.s.SetHandler(nil)
	c.s.Close()
}

func (c *clientConn) abort() {
	if c.s != nil {
		c.s.SetHandler(nil)
		c.s.Abort(nil)
	}
}
