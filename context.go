package eddy

import (
	"context"
	"sync"
	"time"

	"example.com/eddy/internal/env"
)

// WithTimeout is like [context.WithTimeout], but the time passes on the loop's clock, so it also holds on
// virtual time and in a simulation. The deadline is a reading of [Loop.WallClock].
//
// The context can expire only while the loop runs, and does not keep it alive. Closing the loop cancels it.
// Any goroutine may use the context, and call cancel.
func (l *Loop) WithTimeout(parent context.Context, timeout time.Duration) (ctx context.Context, cancel context.CancelFunc) {
	l.AssertOwner("Loop.WithTimeout")
	t := &timeoutContext{Context: parent, deadline: l.WallClock().Add(timeout), done: make(chan struct{})}
	ctx, cancelChild := context.WithCancel(t)
	switch {
	case parent.Err() != nil:
		t.end(parent.Err())
	case timeout <= 0:
		t.end(context.DeadlineExceeded)
	case l.remote.closed:
		t.end(context.Canceled)
	default:
		stop := t.start(l, timeout)
		return ctx, sync.OnceFunc(func() {
			cancelChild()
			_ = l.remote.Deliver(l.internalTask(stop)) // a loop that has closed has stopped it
		})
	}
	return ctx, cancelChild
}

// A timeoutContext is the parent of the one context that the program sees. Package context can end a
// context with DeadlineExceeded only by its own timer, or by passing on the error of such a parent.
type timeoutContext struct {
	context.Context
	deadline time.Time
	done     chan struct{}
	endChild func()
	once     sync.Once
	err      error // set before done is closed
}

func (t *timeoutContext) start(l *Loop, timeout time.Duration) (stop func()) {
	var timer Timer
	var cleanup Cleanup
	unwatch := l.env.AfterDone(t.Context, func() { t.end(t.Context.Err()) })
	stop = func() {
		timer.Stop()
		cleanup.Stop()
		unwatch()
	}
	endWith := func(err error) func() {
		return func() {
			stop()
			t.end(err)
		}
	}
	timer.Init(l, endWith(context.DeadlineExceeded))
	timer.SetKeepLoopAlive(false)
	timer.Start(timeout)
	cleanup.Init(l, endWith(context.Canceled))
	cleanup.Start()
	return stop
}

func (t *timeoutContext) end(err error) {
	t.once.Do(func() {
		t.err = err
		close(t.done)
		t.endChild()
	})
}

func (t *timeoutContext) Deadline() (time.Time, bool) {
	if sooner, ok := t.Context.Deadline(); ok && sooner.Before(t.deadline) {
		return sooner, true
	}
	return t.deadline, true
}

func (t *timeoutContext) Done() <-chan struct{} { return t.done }

func (t *timeoutContext) Err() error {
	if env.IsClosed(t.done) {
		return t.err
	}
	return nil
}

// AfterFunc is how package context attaches the child, which then ends at once and with no goroutine. A child
// that was cancelled first ignores the call, so nothing needs stopping.
func (t *timeoutContext) AfterFunc(endChild func()) (stop func() bool) {
	t.endChild = endChild
	return func() bool { return false }
}
