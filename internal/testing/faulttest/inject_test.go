//go:build eddydebug

package faulttest

import (
	"os"
	"slices"
	"syscall"

	"example.com/eddy"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/testing/assert"
)

// A failureModes lists how a call can fail.
type failureModes struct {
	transient []syscall.Errno // must not disturb a stream
	fatal     []syscall.Errno // may end one
}

type errnos = []syscall.Errno

// An interrupted socket call is not among these: package sock repeats it, beneath the environment.
var failures = map[call]failureModes{
	callRead:      {errnos{syscall.EAGAIN}, errnos{syscall.ECONNRESET, syscall.ENOMEM, syscall.ENOBUFS, syscall.ETIMEDOUT}},
	callWrite:     {errnos{syscall.EAGAIN, syscall.ENOBUFS}, errnos{syscall.ECONNRESET, syscall.EPIPE, syscall.ENOMEM}},
	callReadFile:  {nil, errnos{syscall.ENOMEM}},
	callAccept:    {errnos{syscall.EAGAIN, syscall.ECONNABORTED, syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM}, nil},
	callSocket:    {nil, errnos{syscall.EMFILE, syscall.ENOBUFS, syscall.ENOMEM}},
	callConnect:   {nil, errnos{syscall.EAGAIN, syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ENOBUFS}},
	callShutdown:  {nil, errnos{syscall.ENOTCONN, syscall.ECONNRESET, syscall.ENOBUFS}},
	callPipe:      {errnos{syscall.EMFILE, syscall.ENOMEM}, nil},
	callSpliceIn:  {errnos{syscall.EAGAIN, syscall.EINVAL, syscall.ENOSYS}, errnos{syscall.ECONNRESET, syscall.ENOMEM}},
	callSpliceOut: {errnos{syscall.EAGAIN, syscall.ENOBUFS}, errnos{syscall.ECONNRESET, syscall.EPIPE, syscall.ENOMEM}},
	callSendFile:  {errnos{syscall.EAGAIN, syscall.ENOSYS}, errnos{syscall.ECONNRESET, syscall.EPIPE, syscall.ENOMEM}},
	register:      {nil, errnos{syscall.ENOMEM, syscall.ENOSPC}},
	openBackend:   {errnos{syscall.EMFILE}, nil},
	wait:          {errnos{syscall.EINTR, syscall.ENOMEM}, nil},
}

var errPoll = os.NewSyscallError("poll", syscall.ENOMEM)

// An injector makes the calls of one loop fail in the ways that a real kernel may, and a simulated one never does.
type injector struct {
	*run
	short, transient, fatal float64
	mayFailPoll             bool
	attached                bool
}

// injectFaults puts an injector between a simulated loop, which has not been used, and its environment.
func (r *run) injectFaults(loop *eddy.Loop, mayFailPoll bool) {
	in := &injector{run: r, mayFailPoll: mayFailPoll}
	in.short, in.transient = oneOf(r.random, 0, 0.05, 0.3), oneOf(r.random, 0, 0.05, 0.3)
	if r.fatalFaults {
		in.fatal = oneOf(r.random, 0, 0.002, 0.01, 0.04)
	}
	e := *env.Of(loop)
	driver := e.Poller(poller.Driver{})
	driver.Features &^= oneOf(r.random, 0, poller.HangUpAlone, poller.HangUpAlone|poller.EarlyClose) // as some backends do
	e.Sockets, e.Poller = &faultyCalls{e.Sockets, in.inject}, func(poller.Driver) poller.Driver { return in.wrap(driver) }
	assert.OK(r.t, env.Attach(loop, &e))
	in.attached = true
}

func (in *injector) inject(call call, _, n int) (int, syscall.Errno) {
	if call == callUnacknowledged && in.noAckCount {
		return 0, syscall.ENOTTY
	}
	fatal := in.fatal
	switch call { // the rarer a call, the likelier it must be to fail
	case callRead, callWrite, register:
	case callSpliceIn, callSpliceOut, callReadFile:
		fatal = min(100*fatal, 0.25)
	default:
		fatal *= 5
	}
	var errno syscall.Errno
	switch can := failures[call]; {
	case can.fatal != nil && in.chance(fatal):
		errno = oneOf(in.random, can.fatal...)
		in.allowFailure("a fatal error")
	case can.transient != nil && in.chance(in.transient):
		errno = oneOf(in.random, can.transient...)
	case n > 1 && in.chance(in.short):
		in.injected[injection{call, 0}]++
		return oneOf(in.random, in.size(n-1), 1+in.IntN(n-1)), 0
	default:
		return n, 0
	}
	if call != wait {
		in.note("  %s fails: %v", call, errno)
	}
	in.injected[injection{call, errno}]++
	return 0, errno
}

// wrap returns a driver whose backends misbehave as far as their contract allows.
func (in *injector) wrap(d poller.Driver) poller.Driver {
	open := d.Open
	d.Open = func() (poller.Backend, error) {
		if in.attached {
			if _, errno := in.inject(openBackend, -1, 0); errno != 0 {
				return nil, errno
			}
		}
		inner, err := open()
		return &backend{Backend: inner, in: in}, err
	}
	return d
}

type backend struct {
	poller.Backend
	in         *injector
	registered []poller.Event
}

func (b *backend) Add(fd int, gen uint32, interest poller.Events) error {
	return b.register(b.Backend.Add, fd, gen, interest)
}

func (b *backend) Modify(fd int, gen uint32, interest poller.Events) error {
	return b.register(b.Backend.Modify, fd, gen, interest)
}

func (b *backend) register(tell func(int, uint32, poller.Events) error, fd int, gen uint32, interest poller.Events) error {
	if _, errno := b.in.inject(register, fd, 0); errno != 0 {
		return errno
	}
	b.forget(fd)
	b.registered = append(b.registered, poller.Event{FD: fd, Gen: gen})
	return tell(fd, gen, interest)
}

func (b *backend) Remove(fd int) {
	b.forget(fd)
	b.Backend.Remove(fd)
}

func (b *backend) forget(fd int) {
	b.registered = slices.DeleteFunc(b.registered, func(e poller.Event) bool { return e.FD == fd })
}

// Wait also keeps some events for a later call, and adds false ones.
func (b *backend) Wait(deadline int64) ([]poller.Event, error) {
	in := b.in
	switch _, errno := in.inject(wait, -1, 0); {
	case errno == syscall.ENOMEM && in.mayFailPoll:
		return nil, errPoll
	case errno != 0:
		return nil, nil
	}
	events, err := b.Backend.Wait(deadline)
	if len(events) > 1 && in.chance(in.transient) {
		events = events[:1]
	}
	if len(b.registered) > 0 && in.chance(in.transient) {
		e := oneOf(in.random, b.registered...)
		if e.Ready = oneOf(in.random, poller.Read, poller.Write, poller.Broken); in.chance(0.02) {
			e.Gen-- // which makes the loop move to a new backend
		}
		events = append(events, e)
	}
	return events, err
}
