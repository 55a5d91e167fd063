package stream

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"example.com/eddy"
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
// stream is connected.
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
	target, err := parseTarget(network, address)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	d := &dialer{s: newStream(set), target: target, delay: cmp.Or(config.AttemptDelay, 250*time.Millisecond)}
	d.s.set(connecting)
	d.s.needRare().link = d
	d.timeout.Init(loop, func() { d.fail(os.ErrDeadlineExceeded) })
	d.timeout.Start(cmp.Or(config.Timeout, 30*time.Second))
	d.next.Init(loop, d.tryNext)
	d.begin(ctx, config.Resolver)
	return d.s, nil
}

// A dialer is the link of a stream that is connecting. It races the addresses, each with a head
// start on the next, as RFC 8305 describes.
type dialer struct {
	s      *Stream
	target target
	delay  time.Duration

	timeout, next eddy.Timer
	cancel        func() // ends the lookup, and the watch on the context
	over          bool

	untried  []netip.AddrPort
	attempts []*attempt
	err      error // of the first address that failed
}

type attempt struct {
	eddy.IO
	peer sock.Addr
}

func (d *dialer) begin(ctx context.Context, resolver *net.Resolver) {
	remote := d.s.Loop().Remote()
	lookup, cancelLookup := context.WithCancel(ctx)
	// A delivery fails only once the loop has closed, and the stream with it.
	unwatch := context.AfterFunc(ctx, func() { _ = remote.Deliver(func() { d.fail(ctx.Err()) }) })
	d.cancel = func() {
		unwatch()
		cancelLookup()
	}
	if ctx.Err() != nil {
		return
	}
	if d.untried = d.target.literal; d.target.host == "" {
		d.tryNext()
		return
	}
	go func() {
		found, err := d.target.lookUp(lookup, resolver)
		_ = remote.Deliver(func() {
			if err = cmp.Or(ctx.Err(), err); err != nil {
				d.fail(err)
			} else if !d.over {
				d.untried = found
				d.tryNext()
			}
		})
	}()
}

// tryNext begins one more attempt. With none left to begin or to wait for, the dial has failed.
func (d *dialer) tryNext() {
	if d.target.network == "unix" {
		d.tryUnix()
		return
	}
	for len(d.untried) > 0 {
		peer, err := sock.AddrOf(d.untried[0])
		d.untried = d.untried[1:]
		if err == nil {
			fd, connectErr := sock.Connect(peer)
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

func (d *dialer) tryUnix() {
	if d.err == nil {
		fd, err := sock.ConnectUnix(d.target.address)
		if errors.Is(err, sock.ErrAgain) {
			d.next.Reset(d.delay) // no event tells of room in the backlog
			return
		}
		d.err = d.await(fd, sock.Addr{}, err)
	}
	if d.err != nil {
		d.fail(d.err)
	}
}

// await watches a socket that has begun to connect, unless err says that it has not.
func (d *dialer) await(fd int, peer sock.Addr, err error) error {
	if err != nil {
		return err
	}
	a := &attempt{peer: peer}
	a.Init(d.s.Loop(), func(eddy.Events) { d.settle(a) })
	if err := a.Start(fd, eddy.Write); err != nil {
		_ = sock.Close(fd)
		return err
	}
	d.attempts = append(d.attempts, a)
	return nil
}

func (d *dialer) settle(a *attempt) {
	err := cmp.Or(a.Err(), os.NewSyscallError("connect", sock.PendingError(a.FD())))
	if err == nil && sock.RemoteAddr(a.FD()) == nil {
		return // readiness is only a hint
	}
	if err == nil {
		err = d.connect(a)
	}
	a.Stop()
	d.attempts = slices.DeleteFunc(d.attempts, func(other *attempt) bool { return other == a })
	if err == nil {
		d.close(endInOrder)
		return
	}
	_ = sock.Close(a.FD())
	d.err = cmp.Or(d.err, err)
	d.tryNext()
}

// connect gives the attempt's socket to the stream.
func (d *dialer) connect(a *attempt) error {
	s := d.s
	if err := s.io.Start(a.FD(), eddy.Read); err != nil {
		return err
	}
	if s.kind = sock.Unix; a.peer.IsValid() {
		s.kind = sock.TCP
		_ = sock.Tune(a.FD(), s.settings.KeepAlive) // fails only if the peer is gone, which a read shows
	}
	s.peer, s.rare.link = a.peer, nil
	s.unset(connecting)
	s.set(justConnected)
	s.touch()
	return nil
}

func (d *dialer) fail(err error) {
	if !d.over {
		d.s.abort(&net.OpError{Op: "dial", Net: d.target.network, Addr: d.target, Err: err})
	}
}

func (d *dialer) close(ending) {
	d.over = true
	d.cancel()
	d.timeout.Stop()
	d.next.Stop()
	for _, a := range d.attempts {
		a.Stop()
		_ = sock.Close(a.FD())
	}
	d.attempts = nil
}

// A stream that is connecting moves no bytes.

func (*dialer) read(int) (int, error)  { return 0, sock.ErrAgain }
func (*dialer) write(int) (int, error) { return 0, sock.ErrAgain }
func (*dialer) watch(eddy.Events)      {}
func (*dialer) closeWrite() error      { return sock.ErrAgain }
