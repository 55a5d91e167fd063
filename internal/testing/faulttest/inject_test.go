//go:build eddydebug && linux

package faulttest

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing/synctest"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/poller"
)

// A failureModes lists how a call can fail.
type failureModes struct {
	transient []syscall.Errno // must not disturb a stream
	fatal     []syscall.Errno // may end one
}

type errnos = []syscall.Errno

// An interrupted socket call is not among these: package sock repeats it, beneath the environment.
var failures = map[call]failureModes{
	callRead:      {errnos{unix.EAGAIN}, errnos{unix.ECONNRESET, unix.ENOMEM, unix.ENOBUFS, unix.ETIMEDOUT}},
	callWrite:     {errnos{unix.EAGAIN, unix.ENOBUFS}, errnos{unix.ECONNRESET, unix.EPIPE, unix.ENOMEM}},
	callReadFile:  {nil, errnos{unix.ENOMEM}},
	callAccept:    {errnos{unix.EAGAIN, unix.ECONNABORTED, unix.EMFILE, unix.ENFILE, unix.ENOBUFS, unix.ENOMEM}, nil},
	callSocket:    {nil, errnos{unix.EMFILE, unix.ENOBUFS, unix.ENOMEM}},
	callConnect:   {nil, errnos{unix.EAGAIN, unix.ECONNREFUSED, unix.ECONNRESET, unix.ENOBUFS}},
	callShutdown:  {nil, errnos{unix.ENOTCONN, unix.ECONNRESET, unix.ENOBUFS}},
	callPipe:      {errnos{unix.EMFILE, unix.ENOMEM}, nil},
	callSpliceIn:  {errnos{unix.EAGAIN, unix.EINVAL, unix.ENOSYS}, errnos{unix.ECONNRESET, unix.ENOMEM}},
	callSpliceOut: {errnos{unix.EAGAIN, unix.ENOBUFS}, errnos{unix.ECONNRESET, unix.EPIPE, unix.ENOMEM}},
	callSendFile:  {errnos{unix.EAGAIN, unix.ENOSYS}, errnos{unix.ECONNRESET, unix.EPIPE, unix.ENOMEM}},
	register:      {nil, errnos{unix.ENOMEM, unix.ENOSPC}},
	openBackend:   {errnos{unix.EMFILE}, nil},
	wait:          {errnos{unix.EINTR, unix.ENOMEM}, nil},
}

var errPoll = os.NewSyscallError("poll", unix.ENOMEM)

// A kernel injects faults between a run and the real kernel.
type kernel struct {
	*run
	random                  // its own, so that a fault more or less does not change the program
	short, transient, fatal float64
	sendBuffer              int
	tcp                     []int      // descriptors that are, or were, TCP sockets
	seenPorts               []portPair // of all that have been
}

func newKernel(r *run) *kernel {
	k := &kernel{run: r, random: random{rand.New(rand.NewPCG(r.seed, 1))}}
	k.short, k.transient = oneOf(k.random, 0, 0.05, 0.3, 0.6), oneOf(k.random, 0, 0.05, 0.3)
	if r.fatalFaults {
		k.fatal = oneOf(k.random, 0, 0.002, 0.01, 0.04)
	}
	k.sendBuffer = oneOf(k.random, 4<<10, 32<<10, 200<<10)
	return k
}

func (k *kernel) inject(call call, fd, n int) (int, syscall.Errno) {
	if call == callUnacknowledged && k.noAckCount {
		return 0, unix.ENOTTY
	}
	fatal := k.fatal
	switch call { // the rarer a call, the likelier it must be to fail
	case callRead, callWrite, register:
	case callSpliceIn, callSpliceOut, callReadFile:
		fatal = min(100*fatal, 0.25)
	default:
		fatal *= 5
	}
	var errno syscall.Errno
	switch can := failures[call]; {
	case can.fatal != nil && k.chance(fatal):
		errno = oneOf(k.random, can.fatal...)
		k.allowFailure("a fatal error")
	case can.transient != nil && k.chance(k.transient):
		errno = oneOf(k.random, can.transient...)
	case n > 1 && k.chance(k.short):
		n = oneOf(k.random, k.size(n-1), 1+k.IntN(n-1))
		k.note("  %s %d is cut to %d", call, fd, n)
		k.injected[injection{call, 0}]++
		return n, 0
	default:
		if call != wait {
			k.note("  %s %d, %d", call, fd, n)
		}
		return n, 0
	}
	k.note("  %s %d fails: %v", call, fd, errno)
	k.injected[injection{call, errno}]++
	return 0, errno
}

// configureSocket fixes a socket's buffer, which TCP would otherwise size by the times that it measures.
func (k *kernel) configureSocket(fd int) {
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, k.sendBuffer)
	if fixFlowControl(fd) == nil && !slices.Contains(k.tcp, fd) {
		k.tcp = append(k.tcp, fd)
	}
	if ports := portsOf(fd); !slices.Contains(k.seenPorts, ports) {
		k.seenPorts = append(k.seenPorts, ports)
	}
}

// fixFlowControl keeps real time out of a TCP socket's flow control. It fails for any other descriptor.
func fixFlowControl(fd int) error {
	if err := unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno"); err != nil {
		return err
	}
	// A lone segment of full size is acknowledged late, so it must not be enough to fill a buffer.
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_MAXSEG, 2000)
	return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, 128<<10)
}

// flushAcks has TCP send the acknowledgements that it is holding back.
func (k *kernel) flushAcks() {
	k.tcp = slices.DeleteFunc(k.tcp, func(fd int) bool {
		return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) != nil
	})
}

// inFlight reports whether TCP holds bytes for a socket that has nothing to read, which real time
// alone will change.
func (k *kernel) inFlight() bool {
	return slices.ContainsFunc(k.tcp, func(to int) bool {
		ports := portsOf(to)
		if unread, err := unix.IoctlGetUint32(to, unix.SIOCINQ); err != nil || unread > 0 || ports.peer < 0 {
			return false
		}
		other := portPair{ports.peer, ports.own}
		if i := slices.IndexFunc(k.tcp, func(fd int) bool { return portsOf(fd) == other }); i >= 0 {
			held, _ := unix.IoctlGetUint32(k.tcp[i], unix.SIOCOUTQ)
			return held > 1 // a FIN counts as one
		}
		// A socket that was closed goes on sending, up to its FIN.
		ended := []unix.PollFd{{Fd: int32(to), Events: unix.POLLRDHUP}}
		_, _ = unix.Poll(ended, 0)
		return slices.Contains(k.seenPorts, other) && ended[0].Revents == 0
	})
}

// A portPair tells one end of a TCP connection from all others. It has -1 for no port.
type portPair struct{ own, peer int }

func portsOf(fd int) portPair {
	port := func(address unix.Sockaddr, _ error) int {
		if address, ok := address.(*unix.SockaddrInet4); ok {
			return address.Port
		}
		return -1
	}
	return portPair{port(unix.Getsockname(fd)), port(unix.Getpeername(fd))}
}

// wrap returns a driver whose backends misbehave as far as their contract allows.
func (k *kernel) wrap(d poller.Driver) poller.Driver {
	open := d.Open
	d.Open = func() (poller.Backend, error) {
		if k.loop != nil {
			if _, errno := k.inject(openBackend, -1, 0); errno != 0 {
				return nil, errno
			}
		}
		inner, err := open()
		return &backend{Backend: inner, k: k}, err
	}
	return d
}

type backend struct {
	poller.Backend
	k          *kernel
	registered []poller.Event
}

func (b *backend) Add(fd int, gen uint32, interest poller.Events) error {
	b.k.configureSocket(fd)
	return b.register(b.Backend.Add, fd, gen, interest)
}

func (b *backend) Modify(fd int, gen uint32, interest poller.Events) error {
	return b.register(b.Backend.Modify, fd, gen, interest)
}

func (b *backend) register(tell func(int, uint32, poller.Events) error, fd int, gen uint32, interest poller.Events) error {
	if _, errno := b.k.inject(register, fd, 0); errno != 0 {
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

func (b *backend) Wake() { b.k.woken.Store(true) }

// Wait never blocks. The loop passes a deadline only if it has no timer left, so then to find
// nothing is to have stalled.
func (b *backend) Wait(deadline int64) ([]poller.Event, error) {
	k := b.k
	synctest.Wait() // for the handshakes
	if err := k.checkProgress(); err != nil {
		return nil, err
	}
	switch _, errno := k.inject(wait, -1, 0); errno {
	case unix.EINTR:
		return nil, k.loop.Remote().Post(func() {}) // or the clock would take it for a sleep
	case unix.ENOMEM:
		return nil, errPoll
	}
	stuck := !k.woken.Swap(false) && deadline != poller.NoWait
	for tries := 1000; ; tries-- {
		k.flushAcks()
		due := k.inFlight() // first, or the bytes could arrive between the two looks
		events, err := b.Backend.Wait(poller.NoWait)
		switch {
		case len(events) > 0 || err != nil || !stuck && !due:
			return b.perturb(events), err
		case tries == 0 && stuck:
			return nil, errors.New("stalled: the loop is alive, and waits for nothing that will come")
		case tries == 0:
			return nil, nil
		}
		k.sleeps++
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 1e6}, nil)
	}
}

// perturb reorders events, keeps some for a later call, and adds false ones.
func (b *backend) perturb(events []poller.Event) []poller.Event {
	k := b.k
	events = slices.SortedFunc(slices.Values(events), func(a, b poller.Event) int { return a.FD - b.FD })
	k.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	if len(events) > 1 && k.chance(k.transient) {
		events = events[:1]
	}
	if len(b.registered) > 0 && k.chance(k.transient) {
		e := oneOf(k.random, b.registered...)
		if e.Ready = oneOf(k.random, poller.Read, poller.Write, poller.Broken); k.chance(0.02) {
			e.Gen-- // which makes the loop move to a new backend
		}
		events = append(events, e)
	}
	if len(events) > 0 {
		k.note("  ready %v", events)
	}
	return events
}
