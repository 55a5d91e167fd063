package stream

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/queue"
	"example.com/eddy/internal/sock"
)

// DialConfig holds the settings of a dial. The zero value is the right one for most programs.
type DialConfig struct {
	// Stream is the configuration of the stream.
	Stream Config

	// Timeout bounds the whole dial, name lookup included. The default is 30 s.
	Timeout time.Duration

	// AttemptDelay is how long one address is given before the next is tried beside it. The default
	// is 250 ms.
	AttemptDelay time.Duration

	// Resolver looks up names. The default is [net.DefaultResolver].
	Resolver *net.Resolver
}

// Dial returns a stream that is connecting, and never blocks. The network is "tcp", "tcp4", "tcp6"
// or "unix", and the address is as [net.Dial] takes it. What is written meanwhile is sent once the
// stream is connected. Each address of a name is tried, IPv4 and IPv6 in turn, and the first to
// answer wins. An unspecified address, such as 0.0.0.0, means loopback. On Linux, a loop's dials to a
// Unix socket whose backlog is full wait their turn; most other systems refuse them.
//
// The outcome is one call of Connected, or of Closed with a [*net.OpError]. That wraps a
// [*net.DNSError], the system's error for the first address, [os.ErrDeadlineExceeded], or the error
// of ctx. Once the stream is connected, ctx no longer matters. Dial itself fails only for arguments
// that can never work.
func Dial(ctx context.Context, loop *eddy.Loop, network, address string, config DialConfig) (*Stream, error) {
	set, err := newSettings("Dial", loop, config.Stream)
	if err != nil {
		return nil, err
	}
	if config.Timeout < 0 || config.AttemptDelay < 0 {
		return nil, errors.New("stream: DialConfig.Timeout and AttemptDelay must not be negative")
	}
	addr, err := parseDialAddr(network, address)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	d := &dialer{s: newStream(set), ctx: ctx, addr: addr, delay: cmp.Or(config.AttemptDelay, 250*time.Millisecond)}
	d.s.needExtension().dialer = d
	d.timeout.Init(loop, func() { d.fail(os.ErrDeadlineExceeded) })
	d.timeout.Start(cmp.Or(config.Timeout, 30*time.Second))
	initTimer(&d.next, loop, d.tryNext)
	d.begin(config.Resolver)
	return d.s, nil
}

// A dialer gets a stream its socket. It races the addresses, each with a head
// start on the next, as RFC 8305 describes.
type dialer struct {
	s     *Stream
	ctx   context.Context
	addr  dialAddr
	delay time.Duration

	timeout, next eddy.Timer
	unwatch       func() bool // the context
	cancelLookup  func()
	stopped       bool

	untried  []netip.AddrPort
	attempts []*attempt
	err      error // of the first address that failed

	queue *dialQueue // while it waits for room in a Unix backlog
}

type attempt struct {
	eddy.IO
	peer sock.Addr
}

// begin leaves even the first attempt to the loop. However soon that fails, the caller can first
// write to the stream or stack on it, and learns the cause from Closed.
func (d *dialer) begin(resolver *net.Resolver) {
	remote := d.s.Loop().Remote()
	// A delivery fails only once the loop has closed, and the stream with it.
	d.unwatch = context.AfterFunc(d.ctx, func() { _ = remote.Deliver(d.checkContext) })
	d.untried = d.addr.literal
	if d.addr.host == "" || d.ctx.Err() != nil {
		d.next.Feed()
		return
	}
	lookup, cancel := context.WithCancel(d.ctx)
	d.cancelLookup = cancel
	e := env.Of(d.s.Loop())
	e.Go(func() {
		found, err := d.addr.lookUp(lookup, cmp.Or[env.Resolver](e.Resolver, resolver))
		_ = remote.Deliver(func() {
			d.untried, d.err = found, err
			d.tryNext()
		})
	})
}

// checkContext does not wait for the news of a context that has ended, which comes by way of another
// goroutine.
func (d *dialer) checkContext() {
	if err := d.ctx.Err(); err != nil {
		d.fail(err)
	}
}

// tryNext begins one more attempt. With none left to begin or to wait for, the dial has failed.
func (d *dialer) tryNext() {
	d.checkContext()
	if d.stopped {
		return
	}
	if d.addr.network == "unix" && d.err == nil {
		d.dialUnix()
		return
	}
	for len(d.untried) > 0 {
		peer, err := sock.AddrOf(d.untried[0])
		d.untried = d.untried[1:]
		if err == nil {
			fd, connectErr := d.s.calls().Connect(peer)
			err = d.await(fd, peer, connectErr)
		}
		if err == nil {
			d.next.Reset(d.delay)
			return
		}
		d.err = cmp.Or(d.err, err)
	}
	if len(d.attempts) == 0 {
		d.fail(d.err)
	}
}

// tryUnix begins the one attempt or fails the dial. It does neither if the listener's backlog is full.
func (d *dialer) tryUnix() (full bool) {
	d.checkContext()
	if d.stopped {
		return false
	}
	fd, err := d.s.calls().ConnectUnix(d.addr.address)
	if errors.Is(err, sock.ErrAgain) {
		return true
	}
	if err := d.await(fd, sock.Addr{}, err); err != nil {
		d.fail(err)
	}
	return false
}

// await watches a socket that has begun to connect, unless err says that it has not.
func (d *dialer) await(fd int, peer sock.Addr, err error) error {
	if err != nil {
		return err
	}
	a := &attempt{peer: peer}
	a.Init(d.s.Loop(), func(eddy.Events) { d.finishAttempt(a) })
	a.SetKeepLoopAlive(false) // the timeout does
	if err := a.Start(fd, eddy.Write); err != nil {
		sock.ResetAndClose(d.s.calls(), fd)
		return err
	}
	d.attempts = append(d.attempts, a)
	return nil
}

func (d *dialer) finishAttempt(a *attempt) {
	d.checkContext()
	if d.stopped {
		return
	}
	reset, err := a.outcome(d.s.calls())
	if errors.Is(err, sock.ErrAgain) {
		return
	}
	if err == nil {
		err = d.s.io.Start(a.FD(), eddy.Read)
	}
	a.Stop()
	d.attempts = slices.DeleteFunc(d.attempts, func(other *attempt) bool { return other == a })
	if err != nil {
		sock.ResetAndClose(d.s.calls(), a.FD())
		d.err = cmp.Or(d.err, err)
		d.tryNext()
		return
	}
	d.stop(endInOrder)
	d.s.connectTo(a.peer)
	if reset != nil {
		d.s.fail(reset)
	}
}

// outcome returns why the attempt has failed, or sock.ErrAgain while that is open. A connection that
// the peer has reset already was made all the same, and may hold its last bytes.
func (a *attempt) outcome(calls sock.Calls) (reset, err error) {
	err = cmp.Or(a.Err(), os.NewSyscallError("connect", calls.PendingError(a.FD())))
	if errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		return os.NewSyscallError("read", errors.Unwrap(err)), nil
	}
	if err != nil || !a.peer.IsValid() { // a Unix socket connects within the call
		return nil, err
	}
	remote, ok := calls.RemoteAddr(a.FD()).(*net.TCPAddr)
	if !ok {
		return nil, sock.ErrAgain // readiness is only a hint
	}
	// If nobody listens on a local port, the kernel may choose it as the source, and TCP then connects
	// the socket to itself.
	if local, ok := calls.LocalAddr(a.FD()).(*net.TCPAddr); ok && local.AddrPort() == remote.AddrPort() {
		return nil, os.NewSyscallError("connect", syscall.ECONNREFUSED)
	}
	return nil, nil
}

// connectTo opens a stream that has just been given its socket.
func (s *Stream) connectTo(peer sock.Addr) {
	s.kind, s.peer, s.ext.dialer = sock.Unix, peer, nil
	if peer.IsValid() {
		s.kind = sock.TCP
		_ = s.calls().Tune(s.io.FD(), s.settings.KeepAlive)
	}
	if *s.ext == noExtension {
		s.ext = nil // from here on it costs what an accepted stream does
	}
	s.setConnected(true)
	s.schedule()
}

func (d *dialer) fail(err error) {
	if !d.stopped {
		d.s.abort(&net.OpError{Op: "dial", Net: d.addr.network, Addr: d.addr, Err: err})
	}
}

func (d *dialer) stop(how ending) {
	d.stopped = true
	d.unwatch()
	if d.cancelLookup != nil {
		d.cancelLookup()
	}
	d.timeout.Stop()
	d.next.Stop()
	d.leaveQueue()
	for _, a := range d.attempts {
		a.Stop()
		if how != endInOrder {
			d.s.calls().ResetOnClose(a.FD()) // the peer may have accepted already
		}
		_ = d.s.calls().Close(a.FD())
	}
	d.attempts = nil
}

const (
	minBacklogDelay = time.Millisecond
	maxBacklogDelay = 64 * time.Millisecond
	maxQueuedDials  = 64 // in one iteration
)

// A dialQueue holds a loop's dials to one Unix socket whose backlog is full, oldest first. No event
// tells of room in a backlog, so the oldest tries again on a timer: soon while dials get in, and ever
// less often while none does. The others cost nothing until their turn.
type dialQueue struct {
	address string
	dialers queue.Set[*dialer]
	timer   eddy.Timer
	delay   time.Duration
}

// dialUnix connects at once, unless the backlog is full or earlier dials are waiting for it.
func (d *dialer) dialUnix() {
	loop, address := d.s.Loop(), d.addr.address
	queues := d.s.loopState().dialQueues
	q := queues[address]
	if q == nil {
		full := d.tryUnix()
		if !full {
			return
		}
		q = &dialQueue{address: address, delay: minBacklogDelay}
		initTimer(&q.timer, loop, q.retry)
		q.timer.Start(q.delay)
		queues[address] = q
	}
	d.queue = q
	q.dialers.Add(d)
}

func (d *dialer) leaveQueue() {
	q := d.queue
	if q == nil {
		return
	}
	q.dialers.Delete(d)
	d.queue = nil
	if q.dialers.Len() == 0 {
		q.timer.Stop()
		delete(d.s.loopState().dialQueues, q.address)
	}
}

func (q *dialQueue) retry() {
	q.delay = min(2*q.delay, maxBacklogDelay)
	for range maxQueuedDials {
		d, _ := q.dialers.First()
		full := d.tryUnix()
		if full {
			q.timer.Start(q.delay)
			return
		}
		d.leaveQueue()
		if q.dialers.Len() == 0 {
			return
		}
		q.delay = minBacklogDelay
	}
	q.timer.Start(0)
}
