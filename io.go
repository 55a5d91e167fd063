package eddy

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"syscall"
	"time"

	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/sock"
)

// Events is a set of conditions on a descriptor, and of modes of watching for them.
type Events uint8

// The conditions that an [IO] can watch for and receive. An error or a full hang-up on the descriptor
// counts as all four; the next read or write reveals the cause.
//
// HangUp means only an error or a full hang-up, so a watcher that neither reads nor writes can use it to
// detect a reset. Neither unread bytes nor a socket's half-close cause it. A socket that is shut down in
// both directions does, and so does a pipe whose other end has closed; either may still hold bytes.
const (
	Read       = Events(poller.Read)
	Write      = Events(poller.Write)
	PeerClosed = Events(poller.PeerClosed) // the peer sends no more, though bytes may be unread
	HangUp     = Events(poller.HangUp)

	conditions = Read | Write | PeerClosed | HangUp
)

// The modes of an [IO]. Only Start takes these.
const (
	Edge        = Events(poller.Edge) // fire once for each change, not while the condition holds
	Once Events = 1 << 5              // stop just before the callback
)

// The events that an [IO] receives without asking for them.
const (
	Failed         = Events(poller.Invalid) // the watcher was stopped; [IO.Err] says why
	Timeout Events = 1 << 6                 // see [IO.SetTimeout]
)

// String returns the names of the events, as in "Read|Timeout".
func (e Events) String() string {
	return bitNames(uint8(e), "Read", "Write", "PeerClosed", "Edge", "Failed", "Once", "Timeout", "HangUp")
}

// An IO calls back when a descriptor is ready: in every iteration while it is, unless started with
// [Edge] or [Once]. Readiness is a hint, so the descriptor should be non-blocking. A regular file
// is always ready.
//
// Any number of watchers may share a descriptor, though a change to one may make those with Edge see
// their last edge again. The caller owns the descriptor, and should stop its watchers before closing it.
type IO struct {
	watcher
	callback func(Events)
	ext      *ioExt
	fd       int32
}

// ioExt holds the fields that few watchers need. It is allocated on first use.
type ioExt struct {
	timer Timer // its repeat is the timeout
	err   error
	conn  syscall.Conn // of StartConn
}

// Init binds the watcher, which must be stopped, to a loop and a callback.
func (w *IO) Init(l *Loop, callback func(Events)) {
	w.init("IO.Init", l, callback != nil)
	w.callback = callback
}

// Start watches fd for the given conditions, to which [Edge] and [Once] may be added. If the
// watcher is active on fd it does nothing. A [Failed] that is still queued is dropped.
//
// It fails, changing nothing, if fd is bad, if the backend lacks a feature that is needed
// ([errors.ErrUnsupported]), or if it would mix edge and level triggering on one descriptor.
func (w *IO) Start(fd int, interest Events) error {
	if err := w.usable("IO.Start"); err != nil {
		return err
	}
	switch {
	case interest&^(conditions|Edge|Once) != 0:
		misuse("IO.Start", "only Read, Write, PeerClosed, HangUp, Edge and Once can be asked for")
	case w.Active() && fd != w.FD():
		misuse("IO.Start", "the watcher is active on another descriptor")
	case w.Active():
		return nil
	}
	err := w.loop.supports(interest)
	if fd < 0 || fd > math.MaxInt32 {
		err = syscall.EBADF
	}
	if err == nil {
		err = w.loop.attach(w, fd, interest)
	}
	if err != nil {
		return watchError(fd, err)
	}
	w.setState(active, true)
	if w.ext != nil {
		if w.ext.err != nil && w.events&Failed != 0 {
			w.cancel() // that failure was of the old descriptor
		}
		w.ext.err = nil
		w.restartTimeout()
	}
	return nil
}

// StartConn is like Start, for the descriptor of c, such as an [*os.File] or a [net.Conn]. The watcher
// keeps c reachable until it stops, so the garbage collector cannot close the descriptor under it. Unlike
// [os.File.Fd], it leaves the blocking mode alone.
func (w *IO) StartConn(c syscall.Conn, interest Events) error {
	w.assertOwner("IO.StartConn")
	var err error
	if controlErr := sock.Control(c, func(fd int) { err = w.Start(fd, interest) }); controlErr != nil {
		return fmt.Errorf("eddy: watch a %T: %w", c, controlErr)
	}
	if err == nil {
		w.ensureExt().conn = c
	}
	return err
}

func watchError(fd int, err error) error { return fmt.Errorf("eddy: watch descriptor %d: %w", fd, err) }

func (l *Loop) supports(interest Events) error {
	switch has := Features(l.driver.Features); {
	case interest&Edge != 0 && has&EdgeTriggering == 0:
		return fmt.Errorf("%s has no edge triggering: %w", l.driver.Name, errors.ErrUnsupported)
	case interest&PeerClosed != 0 && has&EarlyClose == 0:
		return fmt.Errorf("%s cannot report an early close: %w", l.driver.Name, errors.ErrUnsupported)
	case interest&HangUp != 0 && has&HangUpAlone == 0:
		return fmt.Errorf("%s cannot report a hang-up alone: %w", l.driver.Name, errors.ErrUnsupported)
	}
	return nil
}

// Modify replaces the conditions of an active watcher. A queued callback stays as it is. With no
// conditions the watcher remains active but receives nothing, not even a hang-up.
//
// The change reaches the kernel before the next poll, unless it has been undone by then. A failure
// arrives as [Failed].
func (w *IO) Modify(interest Events) {
	w.assertOwner("IO.Modify")
	switch {
	case interest&^conditions != 0:
		misuse("IO.Modify", "only Read, Write, PeerClosed and HangUp can be changed")
	case !w.Active():
		misuse("IO.Modify", "the watcher must be active")
	case interest == w.interest&conditions:
		return
	}
	if err := w.loop.supports(interest); err != nil {
		w.fail(err)
		return
	}
	if s := w.shared(); s != nil {
		s.countInterest(w.interest, -1)
		s.countInterest(interest, 1)
	}
	w.interest = w.interest&^conditions | interest
	w.loop.fds.markChanged(w.FD())
}

// SetTimeout makes the watcher fire with [Timeout] when it has been active for d without firing.
// The time counts from this call, and again from each start and each callback. If the descriptor
// is ready in the same iteration, one callback gets both. A d of zero or less removes the timeout.
func (w *IO) SetTimeout(d time.Duration) {
	w.assertOwner("IO.SetTimeout")
	if w.events == Timeout {
		w.cancel()
	}
	w.events &^= Timeout
	if d > 0 || w.ext != nil {
		w.ensureExt().timer.repeat = d
		w.restartTimeout()
	}
}

// Stop makes the watcher inactive and cancels a queued callback. The descriptor may be closed as
// soon as its last watcher is stopped.
func (w *IO) Stop() {
	if w.stop("IO.Stop") {
		w.loop.detach(w)
		if w.ext != nil {
			w.loop.timers.Remove(&w.ext.timer.node)
			w.ext.conn = nil
		}
	}
}

// Feed queues the callback with the given events, added to any that are queued.
func (w *IO) Feed(events Events) { w.feed("IO.Feed", w, events) }

// Clear cancels the queued callback, and returns the events that it would have received. An
// active watcher stays active.
func (w *IO) Clear() Events {
	w.assertOwner("IO.Clear")
	events := w.events
	w.cancel()
	return events
}

// FD returns the descriptor of the last successful Start.
func (w *IO) FD() int { return int(w.fd) }

// Err returns the reason for [Failed], until the next Start.
func (w *IO) Err() error {
	if w.ext == nil {
		return nil
	}
	return w.ext.err
}

func (w *IO) ensureExt() *ioExt {
	if w.ext == nil {
		w.ext = new(ioExt)
		t := &w.ext.timer
		t.state, t.callback, t.node.Owner = ioTimeout, w.expire, t
	}
	return w.ext
}

func (w *IO) restartTimeout() {
	switch {
	case !w.Active():
	case w.ext.timer.repeat > 0:
		w.loop.timers.Set(&w.ext.timer.node, int64(w.loop.Clock().Add(w.ext.timer.repeat)))
	default:
		w.loop.timers.Remove(&w.ext.timer.node)
	}
}

func (w *IO) fail(err error) {
	events := w.events
	w.Stop()
	w.ensureExt().err = watchError(w.FD(), err)
	w.queueFailure(w, events|Failed)
}

func (w *IO) expire() {
	w.queue(w, Timeout)
	w.restartTimeout() // in case the callback is cleared
}

func (w *IO) fire(events Events) {
	if w.interest&Once != 0 {
		w.fireOnce(events)
		return
	}
	if w.ext != nil {
		w.restartTimeout()
	}
	w.callback(events)
}

func (w *IO) fireOnce(events Events) {
	if w.ext != nil {
		defer runtime.KeepAlive(w.ext.conn) // the callback may still use the descriptor
	}
	w.Stop()
	w.callback(events)
}

func (w *IO) callbackPC() funcPC { return pcOf(w.callback) }
