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
// Signals, the child, the file and the timers are all on one loop, so there are no locks.
package main

import (
	"cmp"
	"context"
	"flag"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"example.com/eddy"
	"example.com/eddy/examples/internal/cli"
	"example.com/eddy/process"
)

var (
	watch = flag.String("watch", "", "restart the command when `FILE` changes")
	grace = flag.Duration("grace", 500*time.Millisecond, "allow this `long` between SIGTERM and SIGKILL")
)

var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
	steady       = time.Second // a command that ran this long did not die at once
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
	s.restart.Init(loop, s.startAgain)

	// Only the child and the supervisor's timers keep the loop alive, so the run ends when none is left.
	for _, sig := range stopSignals {
		if sig == syscall.SIGHUP && (signal.Ignored(sig) || runtime.GOOS == "windows") {
			continue // as under nohup; Windows has no such signal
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
	return cmp.Or(loop.Run(context.Background()), s.err)
}

type supervisor struct {
	loop    *eddy.Loop
	command []string

	job    *process.Process // until the command and the rest of its group have ended; nil between runs
	onExit action
	hasRun bool
	err    error // why the first start failed

	pause   time.Duration // the last one
	restart eddy.Timer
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
	began, ran := s.loop.Clock(), time.Duration(0)
	config := process.Config{
		Grace: max(*grace, time.Nanosecond), // zero would be the default
		Exited: func(p *process.Process) {
			ran = s.loop.Clock().Sub(began).Truncate(time.Millisecond)
			p.Stop()
		},
	}
	job, err := process.Start(context.Background(), s.loop, cmd, config, func(status eddy.ChildStatus, err error) {
		s.job = nil
		switch {
		case status.Pid != 0:
			s.hasRun = true
			s.ended(status.String()+" after "+ran.String(), ran)
		case s.hasRun:
			s.ended(err.Error(), 0)
		default:
			s.err = err
		}
	})
	s.job, s.onExit = job, restartAfterPause
	return err
}

// startAgain treats a failure to start as an early exit: the program may be in the middle of a rebuild.
func (s *supervisor) startAgain() {
	if err := s.start(); err != nil {
		s.backOff(err.Error(), 0)
	}
}

func (s *supervisor) ended(why string, ran time.Duration) {
	switch s.onExit {
	case restartAfterPause:
		s.backOff(why, ran)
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
	s.job.Stop()
}

func (s *supervisor) signalled(sig os.Signal) {
	s.onExit = quit
	s.restart.Stop()
	if s.job != nil {
		_ = s.job.Signal(sig) // the group may have gone, and on Windows the console has told it
	}
}
