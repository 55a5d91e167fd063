package process

import (
	"cmp"
	"fmt"
	"os"
	"syscall"
	"time"

	"example.com/eddy"
)

// groupPollInterval is how often a group is looked at once its leader has exited. No event reports that a
// group is empty.
const groupPollInterval = 10 * time.Millisecond

// stopping is the state of signalling a child's group.
type stopping struct {
	early []os.Signal // for a child that is still starting

	stopped            bool // Stop has been called
	terminated, killed bool // SIGTERM, SIGKILL has been tried

	grace, groupPoll eddy.Timer
}

// Signal sends sig to the child's group, which may outlast the child; see [Config.NoGroup]. A child that
// is still starting gets it as soon as it exists.
//
// The error matches [os.ErrProcessDone] once the group is empty or done has run, and
// [errors.ErrUnsupported] on Windows for any signal but [os.Kill].
func (p *Process) Signal(sig os.Signal) error {
	p.loop().AssertOwner("Process.Signal")
	err := checkSignal(sig)
	switch {
	case err != nil:
	case p.phase == starting:
		p.early = append(p.early, sig)
	case p.group == nil || p.phase == reported:
		err = os.ErrProcessDone
	default:
		err = p.group.signal(sig)
	}
	p.terminated = p.terminated || sig == syscall.SIGTERM
	p.killed = p.killed || sig == os.Kill
	if err != nil {
		return fmt.Errorf("process: send signal %q: %w", sig, err)
	}
	return nil
}

// Stop ends the child's group: with SIGTERM, unless it has been sent that already, and with SIGKILL if
// any of it is left after [Config.Grace]. Windows cannot ask a process to end, so there Stop kills at once.
//
// The callback of [Start] then also waits until the group is empty or has been killed; an orphan may count
// until init has reaped it. It still waits for the output, so close a stream that will not be read.
// Calling Stop again, or after that callback, does nothing.
func (p *Process) Stop() {
	p.loop().AssertOwner("Process.Stop")
	if p.stopped || p.phase == reported {
		return
	}
	p.stopped = true
	if checkSignal(syscall.SIGTERM) != nil {
		p.kill()
		return
	}
	if !p.terminated {
		_ = p.Signal(syscall.SIGTERM) // as in kill
	}
	p.grace.Start(p.config.Grace)
}

// kill ignores a failure: the group has gone, or is another user's and can only be waited for.
func (p *Process) kill() { _ = p.Signal(os.Kill) }

// cancel follows the end of the context. That is no error if the child had ended by itself.
func (p *Process) cancel(err error) {
	if p.phase < exited {
		p.cause = cmp.Or(p.cause, err)
	}
	p.Stop()
}

func (p *Process) sendEarlySignals() {
	for _, sig := range p.early {
		_ = p.Signal(sig) // as in kill
	}
	p.early = nil
}

// awaitGroup reports whether the result has to wait for the rest of the group, whose leader has exited.
// It polls a group that is not waited for too, because a signal must not follow the id to another group.
func (p *Process) awaitGroup() bool {
	if p.group == nil || !p.group.remains() {
		return false
	}
	p.groupPoll.Start(groupPollInterval)
	return p.stopped && !p.killed
}
