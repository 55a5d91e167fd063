package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"

	"example.com/eddy"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/queue"
	"example.com/eddy/stream"
)

// A Process is a child, from [Start] until its result has been reported. It keeps its loop alive.
type Process struct {
	// The streams that the Config asked for; the others are nil. They may be given other handlers, filters
	// or a relay.
	Stdin, Stdout, Stderr *stream.Stream

	loopState *loopState
	cmd       *exec.Cmd
	config    Config
	done      func(eddy.ChildStatus, error)
	release   func()      // of the hold on the loop
	unwatch   func() bool // stops waiting for the end of the context

	phase  phase
	child  eddy.Child
	group  *group // nil unless the child has been started
	status eddy.ChildStatus
	tasks  queue.Set[chan struct{}] // the calls of offLoop under way; each is closed when its work returns
	stdio
	stopping

	// The parts of the result.
	cause     error // why the child was not started, or was stopped
	exitErr   error
	outputErr error
}

// A phase is how far the child itself has got. Its streams and the rest of its group end independently,
// and advance joins the three.
type phase uint8

const (
	starting phase = iota
	running
	exited   // Cmd.Wait has been called
	gone     // that has returned, or there never was a child
	reported // done has been called
)

// Start starts cmd, and returns without waiting for that. The streams can be used at once.
//
// Either Start fails, or done runs exactly once: when the child has been reaped and its output streams have
// closed. As with any stream, a handler that has an EOF callback must close it. An input stream that is
// still open is closed then. Until done, cmd belongs to the Process.
//
// The error of done is nil if the child exited with status zero and all its output was delivered. Otherwise
// it matches each of these that applies:
//
//   - why the child could not be started; the Pid of the status is then zero
//   - the error of ctx, whose end acts like [Process.Stop]
//   - [eddy.ErrClosed]: closing the loop kills the group, and waits up to a second to reap its children
//   - what [exec.Cmd.Wait] returns, such as an [*exec.ExitError], or an error with that text if a
//     watcher of [eddy.AnyChild] reaped the child
//   - the first error of an output stream or writer, or [exec.ErrWaitDelay] if [Config.WaitDelay] cut one short
//
// A reader or writer in cmd that is not a file is called on another goroutine. A writer gets all that a
// stream would, however slow it is. As in package exec, a Read or Write that never returns holds up the
// result for ever, so give input that may stall to [Process.Stdin].
//
// Do not use [exec.Cmd.StdoutPipe] or StderrPipe: they are closed as the child exits, read or not. The
// context of [exec.CommandContext] costs a goroutine, and kills only the child, so prefer ctx.
//
// Start panics if cmd has been started, or sets a standard file that config sets too.
func Start(ctx context.Context, loop *eddy.Loop, cmd *exec.Cmd, config Config, done func(eddy.ChildStatus, error)) (*Process, error) {
	loop.AssertOwner("process.Start")
	switch {
	case done == nil:
		misuse("Start", "done must not be nil")
	case cmd.Process != nil:
		misuse("Start", "the Cmd has been started")
	case config.conflictsWith(cmd):
		misuse("Start", "only one of the Cmd and the Config may set each standard file")
	}
	config.WaitDelay = cmp.Or(config.WaitDelay, cmd.WaitDelay)
	config, err := config.withDefaults()
	if err := cmp.Or(err, env.Of(loop).RequireReal("process: a child process")); err != nil {
		return nil, err
	}
	p := &Process{loopState: loopStates.Get(loop), cmd: cmd, config: config, done: done}
	p.status = eddy.ChildStatus{ExitCode: -1}
	p.child.Init(loop, p.childExited)
	p.waitDelay.Init(loop, p.endOutput)
	p.grace.Init(loop, p.kill)
	p.groupPoll.Init(loop, p.advance)
	if err = p.openPipes(); err == nil {
		err = p.launch(ctx)
	}
	if err != nil {
		p.discardPipes()
		return nil, fmt.Errorf("process: start %s: %w", cmd.Path, err)
	}
	p.connectPipes()
	p.loopState.processes.Add(p)
	p.release = loop.Hold()
	p.unwatch = context.AfterFunc(ctx, func() { p.post(func() { p.cancel(ctx.Err()) }) })
	return p, nil
}

// Pid returns the child's process id, or zero if it has not been started.
func (p *Process) Pid() int {
	p.loop().AssertOwner("Process.Pid")
	return p.status.Pid
}

func (p *Process) loop() *eddy.Loop { return p.loopState.loop }

// post fails only if the loop is closing, and loopState.close then takes over.
func (p *Process) post(fn func()) { _ = p.loop().Remote().Deliver(fn) }

// notify runs a callback of the Config.
func (p *Process) notify(callback func(*Process)) {
	if callback != nil {
		eddy.MeterAs(p.loop(), callback)
		callback(p)
	}
}

// launched follows the attempt to start the child. There is a group if that succeeded.
func (p *Process) launched(g *group, err error) {
	if g == nil {
		p.phase, p.cause = gone, err
		p.advance()
		return
	}
	p.phase, p.group, p.status.Pid = running, g, p.cmd.Process.Pid
	if err := p.child.Start(p.cmd.Process); err != nil {
		if !errors.Is(err, syscall.ECHILD) { // or else other code has reaped it
			p.cause = err
			p.kill()
		}
		p.child.Feed(eddy.ChildStatus{Pid: p.status.Pid, State: eddy.ChildLost, ExitCode: -1})
	}
	p.sendEarlySignals()
	p.notify(p.config.Started)
}

func (p *Process) childExited(status eddy.ChildStatus) {
	p.status = status
	p.reap()
	p.advance()
	p.notify(p.config.Exited)
}

// offLoop runs work on a goroutine, and then next on the loop unless that has closed. The result waits for it.
func (p *Process) offLoop(work, next func()) {
	task := make(chan struct{})
	p.tasks.Add(task)
	env.Of(p.loop()).Go(func() {
		work()
		close(task)
		p.post(func() {
			p.tasks.Delete(task)
			next()
			p.advance()
		})
	})
}

// reap calls Cmd.Wait off the loop, because that also waits for the goroutines of package exec.
func (p *Process) reap() {
	p.phase, p.group.childExited = exited, true
	var err error
	p.offLoop(func() {
		err = p.cmd.Wait()
		if p.cmd.ProcessState == nil {
			_ = p.cmd.Process.Release() // a Wait that fails keeps the handle
		}
	}, func() { p.childReaped(err) })
}

func (p *Process) childReaped(waitErr error) {
	p.phase, p.group.childReaped = gone, true
	switch {
	case !errors.Is(waitErr, syscall.ECHILD):
		p.exitErr = waitErr
	case p.status.ExitCode != 0: // only the watcher has the status
		p.exitErr = errors.New(p.status.String())
	}
}

// advance does whatever has become possible since the child ended. It may call done, so it must not
// run inside the program's own calls.
func (p *Process) advance() {
	if p.phase < exited || p.phase == reported {
		return
	}
	if p.awaitGroup() {
		p.waitDelay.Stop() // what is being stopped may write until its grace is over
		return
	}
	if p.openOutputs > 0 {
		p.startWaitDelay()
	} else if p.phase == gone && p.tasks.Len() == 0 {
		p.finish()
	}
}

func (p *Process) finish() {
	p.phase = reported
	p.waitDelay.Stop()
	p.grace.Stop()
	p.groupPoll.Stop()
	if p.group != nil {
		p.group.close()
	}
	err := p.result()
	p.closePipes()
	p.unwatch()
	p.release()
	p.loopState.processes.Delete(p)
	eddy.MeterAs(p.loop(), p.done)
	p.done(p.status, err)
}

// result joins the errors in one line. A lone error stays as it is.
func (p *Process) result() (all error) {
	for _, err := range [...]error{p.cause, p.exitErr, cmp.Or(p.outputErr, p.cutError())} {
		if all == nil {
			all = err
		} else if err != nil && !errors.Is(all, err) {
			all = fmt.Errorf("%w: %w", all, err)
		}
	}
	return all
}
