package sim

import (
	"syscall"
	"time"
)

// Linux's defaults.
const (
	synTimeout    = time.Second // each timeout doubles with every retry
	minTimeout    = 200 * time.Millisecond
	maxTimeout    = 2 * time.Minute
	synRetries    = 6           // tcp_syn_retries
	synAckRetries = 5           // tcp_synack_retries
	dataRetries   = 15          // tcp_retries2
	probeRetries  = 9           // tcp_keepalive_probes
	finTimeout    = time.Minute // tcp_fin_timeout

	maxSegment = 64 << 10
	minSegment = 1460
)

// A segment is a TCP packet on its way.
type segment struct {
	event
	path     *path
	from, to *tcpSocket // to is nil for a SYN, and from for the reset that refuses one
	kind     segmentKind

	start, end  int64 // of the sender's output
	ack, window int64 // of the receiver's
}

type segmentKind uint8

const (
	data segmentKind = iota // or with no bytes an acknowledgement
	dataAndFIN
	probe // asks for an acknowledgement
	syn
	synAck
	reset
)

func (c *tcpSocket) sendSYN() {
	c.path = c.process.host.route(c.remote.Addr())
	c.send(syn, 0)
}

// send sends a segment with the next n offsets of the output.
func (c *tcpSocket) send(kind segmentKind, n int64) {
	g := segment{path: c.path, from: c, to: c.peer, kind: kind, start: c.sent, end: c.sent + n, ack: c.received, window: c.advertised}
	c.sent += n
	if kind == syn {
		g.to = nil
	}
	if c.path.isDown() {
		g.drop()
		return
	}
	arrival := c.path.send(int(n))
	if n > 0 || kind == syn || kind == synAck { // the loss of a mere acknowledgement is made up for by the next
		for lost := uint8(0); lost < dataRetries && c.process.sim.chance(c.path.Loss); lost++ {
			c.log("loses a segment, and will send it again")
			arrival += int64(c.retryDelay(lost))
		}
	}
	if n > 0 && c.path.Split > 0 {
		c.lastArrival++ // so that the peer can read each piece alone
	}
	c.lastArrival = max(c.lastArrival, arrival)
	c.process.sim.launch(&g, c.lastArrival)
}

// launch schedules the arrival of a copy of g.
func (s *Sim) launch(g *segment, arrival int64) {
	own := takeSpare(&s.spareSegments)
	*own = *g
	own.target = own
	s.schedule(&own.event, arrival)
}

func takeSpare[T any](spare *[]*T) *T {
	last := len(*spare) - 1
	if last < 0 {
		return new(T)
	}
	item := (*spare)[last]
	*spare = (*spare)[:last]
	return item
}

// fire is the segment's arrival.
func (g *segment) fire() {
	switch {
	case !g.path.delivers():
		g.drop()
	case g.kind == syn:
		g.path.to.process.receiveSYN(g)
	default:
		g.to.receive(g)
	}
	s := g.path.to.sim
	*g = segment{}
	s.spareSegments = append(s.spareSegments, g)
}

// drop loses the segment.
func (g *segment) drop() {
	if g.end > g.start || g.kind == syn || g.kind == reset && g.from != nil {
		g.from.log("cannot reach its peer")
	}
	for _, c := range [...]*tcpSocket{g.from, g.to} {
		if c != nil {
			c.startTimer()
		}
	}
}

// transmit sends what the peer has room for, and reports whether that was anything.
func (c *tcpSocket) transmit() bool {
	before, largest := c.sent, int64(maxSegment)
	if c.path.Bandwidth > 0 {
		largest = min(max(int64(c.path.Bandwidth/100), minSegment), maxSegment)
	}
	bytesEnd := c.written - offsetOfFIN(c.finQueued)
	for {
		n := max(min(min(bytesEnd, c.window)-c.sent, largest), 0)
		n = int64(c.process.sim.split(int(n), c.path.Split))
		switch {
		case c.finQueued && c.sent+n == bytesEnd:
			c.send(dataAndFIN, n+1)
		case n > 0:
			c.send(data, n)
		default:
			return c.sent > before
		}
	}
}

// openWindow follows a read. As in Linux, the peer learns of new room only once that is worth a large segment.
func (c *tcpSocket) openWindow() {
	window := c.consumed + c.capacity()
	if window-c.advertised >= min((c.capacity()+1)/2, maxSegment) && c.state == established && !c.finReceived {
		c.advertised = window
		c.send(data, 0)
	}
}

func (c *tcpSocket) receive(g *segment) {
	switch {
	case c.state != synSent && g.from != c.peer: // it answers an earlier SYN
	case g.kind == reset:
		c.receiveReset()
	case c.state == dead:
		c.send(reset, 0)
	case c.state == synSent:
		if g.kind == synAck {
			c.state, c.peer = established, g.from
			c.log("is connected")
			c.receiveData(g)
		}
	case c.state == established || c.listener.admit(c, g):
		c.receiveData(g)
	}
}

func (c *tcpSocket) receiveData(g *segment) {
	c.heardAt = c.process.sim.now
	if g.ack > c.acked || c.sent == c.acked {
		c.retries = 0
	}
	c.acked, c.window = max(c.acked, g.ack), max(c.window, g.window)
	c.sent = max(c.sent, c.acked)
	if g.start <= c.received && c.received < g.end { // after a gap it waits for everything to be sent again
		c.received, c.finReceived = g.end, g.kind == dataAndFIN
	}
	if c.orphan && c.unread() > 0 {
		c.abort(0)
		return
	}
	if answered := c.transmit(); !answered && (g.end > g.start || g.kind != data) {
		c.send(data, 0)
	}
	if c.orphan {
		c.advanceOrphan()
	}
	notify(c)
}

// advanceOrphan lets a socket go once its close is complete. It still acknowledges a FIN that is repeated.
func (c *tcpSocket) advanceOrphan() {
	if c.isFinished() {
		c.unregister()
	} else if c.acked == c.written {
		c.startTimer()
	}
}

func (c *tcpSocket) isFinished() bool { return c.finReceived && c.finQueued && c.acked == c.written }

func (c *tcpSocket) receiveReset() {
	switch {
	case c.state == dead || c.isFinished():
	case c.state == synSent:
		c.log("is refused")
		c.die(syscall.ECONNREFUSED)
	case c.finReceived && !c.finQueued:
		c.log("is reset")
		c.die(syscall.EPIPE)
	default:
		c.log("is reset")
		c.die(syscall.ECONNRESET)
	}
}

// abort resets the connection.
func (c *tcpSocket) abort(err syscall.Errno) {
	c.log("sends a reset")
	c.die(err)
	c.send(reset, 0)
}

// vanish ends the connection, and leaves the peer to find that out.
func (c *tcpSocket) vanish() {
	c.die(0)
	if c.peer != nil {
		c.peer.startTimer()
	}
}

// die keeps the input that has arrived.
func (c *tcpSocket) die(err syscall.Errno) {
	c.state, c.err = dead, err
	c.unregister()
	notify(c)
}

// retryDelay returns how long the socket waits for an answer, after so many retries.
func (c *tcpSocket) retryDelay(retries uint8) time.Duration {
	if c.state != established {
		return min(synTimeout<<retries, maxTimeout)
	}
	return min((minTimeout+2*c.path.Latency)<<retries, maxTimeout)
}

// startTimer is called when the socket would wait in vain: a segment is lost, a link is down or the peer is gone.
// A real socket always has a timer, but here a healthy connection costs no events, and does not hide a deadlock.
func (c *tcpSocket) startTimer() {
	s := c.process.sim
	var delay time.Duration
	switch {
	case c.index < 0:
		return
	case c.state != established || c.acked < c.written:
		delay = c.retryDelay(c.retries)
	case c.orphan:
		delay = finTimeout - c.silence()
	case c.keepAlive > 0 && c.isCutOff():
		delay = c.keepAlive - c.silence()%c.keepAlive
	default:
		return
	}
	if c.timer == nil {
		c.timer = &event{target: c}
	}
	if at := s.after(max(delay, 0)); c.timer.at == 0 || at < c.timer.at {
		s.schedule(c.timer, at)
	}
}

func (c *tcpSocket) silence() time.Duration { return time.Duration(c.process.sim.now - c.heardAt) }

// isCutOff reports whether a keep-alive probe would get no acknowledgement.
func (c *tcpSocket) isCutOff() bool {
	return !c.isFinished() && (c.peer.state == dead || c.path.isDown() || c.path.reverse().isDown())
}

// fire is the socket's timer. Whatever it sends starts the timer again if it is lost.
func (c *tcpSocket) fire() {
	switch {
	case c.state == synSent:
		c.retry(synRetries, c.sendSYN)
	case c.state == synReceived:
		c.retry(synAckRetries, func() { c.send(synAck, 0) })
	case c.acked < c.written:
		c.retry(dataRetries, func() {
			c.sent = c.acked
			if !c.transmit() {
				c.send(probe, 0) // the window is closed
			}
		})
	case c.orphan && c.silence() >= finTimeout:
		c.vanish()
	case !c.orphan && c.keepAlive > 0 && c.silence() >= c.keepAlive && c.isCutOff():
		c.retry(probeRetries, func() { c.send(probe, 0) })
	default:
		c.startTimer()
	}
}

func (c *tcpSocket) retry(limit uint8, send func()) {
	if c.retries < limit {
		c.retries++
		send()
		return
	}
	c.log("times out")
	c.vanish()
	c.err = syscall.ETIMEDOUT
}
