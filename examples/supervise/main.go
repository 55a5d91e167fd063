// Supervise keeps a command running.
//
//	supervise -watch FILE -- COMMAND [ARGUMENT...]
//
// When the command dies it is started again after 100 ms. While it keeps dying within a second, that
// pause doubles up to 5 s. When FILE changes, the command gets SIGTERM, or after -grace SIGKILL, and
// is started again at once. SIGINT, SIGTERM and SIGHUP are passed on, and supervise exits when the
// command has. On Unix, signals go to the command's whole process group, and what the command
// leaves in that group gets SIGTERM, and after -grace SIGKILL, before a restart or an exit.
//
// Signals, the child, the file and the timers are all watchers on one loop, so there are no locks.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"example.com/eddy"
	"example.com/eddy/examples/internal/cli"
)

var (
	watch = flag.String("watch", "", "restart the command when `FILE` changes")
	grace = flag.Duration("grace", 500*time.Millisecond, "allow this `long` between SIGTERM and SIGKILL")
)

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
	steady       = time.Second           // a command that ran this long did not die at once
	groupPoll    = 10 * time.Millisecond // no event reports that a process group is empty
)

func main() { cli.MainWithArgs("supervise", run) }

func run(command []string) error {
	switch {
	case len(command) == 0:
		return cli.Usagef("no command to run")
	case *grace < 0:
		return cli.Usagef("-grace must not be negative")
	}
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		return err
	}
	defer loop.Close()

	s := &supervisor{loop: loop, command: command}
	s.child.Init(loop, s.ended)
	s.restart.Init(loop, s.startAgain)
	s.killTimer.Init(loop, s.killGroup)
	s.recheck.Init(loop, s.awaitGroup)

	// Only the child and the supervisor's timers keep the loop alive, so the run ends when none is left.
	for _, sig := range stopSignals {
		if sig == syscall.SIGHUP && signal.Ignored(sig) {
			continue // as under nohup
		}
		w := new(eddy.Signal)
		w.Init(loop, s.signalled)
		w.SetKeepLoopAlive(false)
		if err := w.Start(sig); err != nil {
			return err
		}
	}
	if *watch != "" {
		if err := watchFile(loop, *watch, s.fileChanged); err != nil {
			return err
		}
	}
	if err := s.start(); err != nil {
		return err
	}
	return loop.Run(context.Background())
}

type supervisor struct {
	loop    *eddy.Loop
	command []string

	child  eddy.Child
	onExit action
	job    *job // nil between runs

	pause     time.Duration // the last one
	restart   eddy.Timer
	killTimer eddy.Timer
	recheck   eddy.Timer
}

// A job is one run of the command. It lasts until the command and the rest of its group have ended.
type job struct {
	cmd     *exec.Cmd
	started eddy.Instant

	terminated, killed bool // the group has had SIGTERM, SIGKILL

	status eddy.ChildStatus
	ran    time.Duration
}

// An action is what the supervisor does when the running command ends.
type action int

const (
	restartAfterPause action = iota
	restartNow
	quit
)

func (s *supervisor) start() error {
	cmd := exec.Command(s.command[0], s.command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	isolate(cmd)
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := s.child.Start(cmd.Process); err != nil {
		kill(cmd.Process)
		_ = cmd.Wait()
		return err
	}
	s.job, s.onExit = &job{cmd: cmd, started: s.loop.Clock()}, restartAfterPause
	return nil
}

// startAgain treats a failure to start as an early exit: the program may be in the middle of a rebuild.
func (s *supervisor) startAgain() {
	if err := s.start(); err != nil {
		s.backOff(err.Error(), 0)
	}
}

func (s *supervisor) ended(status eddy.ChildStatus) {
	j := s.job
	j.status, j.ran = status, s.loop.Clock().Sub(j.started).Truncate(time.Millisecond)
	s.stopGroup()
	_ = j.cmd.Wait() // releases the process; status has its result
	s.awaitGroup()
}

// stopGroup asks the group to end, and starts the grace period unless that has begun.
func (s *supervisor) stopGroup() {
	if !s.job.terminated {
		s.job.terminated = true
		terminate(s.job.cmd.Process)
	}
	s.killTimer.Start(*grace)
}

func (s *supervisor) killGroup() {
	s.job.killed = true
	kill(s.job.cmd.Process)
}

// awaitGroup ends the job once its group is empty. A group's id is not used again while it has a
// member, so signals stop as soon as it is seen to be empty.
func (s *supervisor) awaitGroup() {
	j := s.job
	if !j.killed && groupRemains(j.cmd.Process) {
		s.recheck.Start(groupPoll)
		return
	}
	s.job = nil
	s.killTimer.Stop()
	switch s.onExit {
	case restartAfterPause:
		s.backOff(j.status.String()+" after "+j.ran.String(), j.ran)
	case restartNow:
		s.startAgain()
	}
}

func (s *supervisor) backOff(why string, ran time.Duration) {
	s.pause = nextPause(s.pause, ran)
	log.Printf("%s; restarting in %v", why, s.pause)
	s.restart.Start(s.pause)
}

func nextPause(last, ran time.Duration) time.Duration {
	if last == 0 || ran >= steady {
		return firstPause
	}
	return min(2*last, longestPause)
}

func (s *supervisor) fileChanged() {
	if s.onExit == quit || s.job != nil && s.onExit == restartNow {
		return
	}
	log.Printf("%s changed; restarting", *watch)
	s.pause = 0 // the change may fix the failure
	if s.job == nil {
		s.restart.Reset(0)
		return
	}
	s.onExit = restartNow
	s.stopGroup()
}

func (s *supervisor) signalled(sig os.Signal) {
	s.onExit = quit
	s.restart.Stop()
	if s.job != nil {
		s.job.terminated = s.job.terminated || sig == syscall.SIGTERM
		forwardSignal(s.job.cmd.Process, sig)
	}
}
