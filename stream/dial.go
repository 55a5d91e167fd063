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
	"example.com/eddy/internal/guard"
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

	// LocalAddr is the address to dial from, for TCP. Only the peer's addresses of the same family are
	// tried, unless it is unspecified. With port zero, and by default, the system chooses.
	LocalAddr netip.AddrPort

	// Control, as in [net.Dialer], is called with each attempt's socket before it is bound or connected,
	// and after the default options are set. An error fails that attempt. It runs on the loop. It is a
	// pointer so that DialConfig is comparable: write new(func(...) error { ... }).
	Control *func(network, address string, c syscall.RawConn) error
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
	addr, err := parseDialAddr(network, address, config.LocalAddr)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	d := &dialer{s: newStream(set), ctx: ctx, addr: addr, delay: cmp.Or(config.AttemptDelay, 250*time.Millisecond)}
	d.s.needExtension().dialer = d
	if config.Control != nil {
		d.control = *config.Control
	}
	d.timeout.Init(loop, func() { d.fail(os.ErrDeadlineExceeded) })
	d.timeout.Start(cmp.Or(config.Timeout, 30*time.Second))
	initTimer(&d.next, loop, d.tryNext)
	d.begin(config.Resolver)
	return d.s, nil
}

// A dialer gets a stream its socket. It races the addresses, each with a head
// start on the next, as RFC 8305 describes.
type dialer struct {
	s       *Stream
	ctx     context.Context
	addr    dialAddr
	delay   time.Duration
	control func(network, address string, c syscall.RawConn) error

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
	e, remote := env.Of(d.s.Loop()), d.s.Loop().Remote()
	// A delivery fails only once the loop has closed, and the stream with it.
	d.unwatch = e.AfterDone(d.ctx, func() { _ = remote.Deliver(d.checkContext) })
	d.untried = d.addr.literal
	if d.addr.host == "" || d.ctx.Err() != nil {
		d.next.Feed()
		return
	}
	lookup, cancel := context.WithCancel(d.ctx)
	d.cancelLookup = cancel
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
		to := d.untried[0]
		d.untried = d.untried[1:]
		err := d.connect(to)
		if d.stopped { // by Control
			return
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

// connect begins an attempt.
func (d *dialer) connect(to netip.AddrPort) error {
	local, localErr := sock.AddrOf(d.addr.localFor(to.Addr()))
	peer, err := sock.AddrOf(to)
	if err := cmp.Or(err, localErr); err != nil {
		return err
	}
	fd, err := d.s.calls().Connect(local, peer, func(fd int) error {
		sock.Tune(d.s.calls(), fd, d.s.settings.KeepAlive)
		if d.control == nil {
			return nil
		}
		return d.callControl(net.TCPAddrFromAddrPort(to), fd)
	})
	return d.await(fd, peer, err)
}

func (d *dialer) callControl(to net.Addr, fd int) (err error) {
	if d.control == nil {
		return nil
	}
	eddy.MeterAs(d.s.Loop(), d.control)
	guard.Run(func() { err = sock.CallControl(d.control, controlNetwork(to), to.String(), fd) }, func(p *guard.Panic) {
		d.fail(panicError("DialConfig.Control", p))
		p.Resume()
	})
	if d.stopped {
		return errClosed
	}
	return err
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
		a.Modify(0) // so that the registration changes once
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
	}
	if *s.ext == noExtension {
		s.ext = nil // from here on it costs what an accepted stream does
	}
	s.setConnected(true)
	s.schedule()
}

func (s *Stream) isDialing() bool {
	return s.bottom().extension().dialer != nil && !s.bottom().isEnded()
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
