// Supervise keeps a command running.
//
//	supervise -watch FILE -- COMMAND [ARGUMENT...]
//
// When the command dies it is started again after 100 ms. While it keeps dying within a second, that
// pause doubles up to 5 s. When FILE changes, the command gets SIGTERM, or after -grace SIGKILL, and
// is started again at once. SIGINT, SIGTERM and SIGHUP are passed on, and supervise exits when the
// command has. On Unix, signals go to the command's whole process group.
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
	grace = flag.Duration("grace", 500*time.Millisecond, "give the command this `long` to end for a restart")
)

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
	s.child.Init(loop, s.ended)
	s.restart.Init(loop, s.startAgain)
	s.overdue.Init(loop, func() { kill(s.cmd.Process) })

	// Only the child and the restart timer keep the loop alive, so the run ends when neither is left.
	for _, sig := range endings {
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

	cmd     *exec.Cmd // nil between runs
	child   eddy.Child
	started eddy.Instant
	fate    fate

	pause   time.Duration // the last one
	restart eddy.Timer
	overdue eddy.Timer
}

// A fate is what the supervisor wants of the running command.
type fate int

const (
	live fate = iota
	replace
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
	s.cmd, s.started, s.fate = cmd, s.loop.Clock(), live
	return nil
}

// startAgain takes a failure for an early death: the program may be in the middle of a rebuild.
func (s *supervisor) startAgain() {
	if err := s.start(); err != nil {
		s.backOff(err.Error(), 0)
	}
}

func (s *supervisor) ended(status eddy.ChildStatus) {
	if s.fate == live {
		terminate(s.cmd.Process) // what it left in its group; the id is safe to use until Wait
	}
	_ = s.cmd.Wait() // says what status does
	s.cmd = nil
	s.overdue.Stop()
	switch s.fate {
	case live:
		ran := s.loop.Clock().Sub(s.started).Truncate(time.Millisecond)
		s.backOff(status.String()+" after "+ran.String(), ran)
	case replace:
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
	if s.fate == quit || s.cmd != nil && s.fate == replace {
		return
	}
	log.Printf("%s changed; restarting", *watch)
	s.pause = 0 // the change may be the cure
	if s.cmd == nil {
		s.restart.Reset(0)
		return
	}
	s.fate = replace
	terminate(s.cmd.Process)
	s.overdue.Start(*grace)
}

func (s *supervisor) signalled(sig os.Signal) {
	s.fate = quit
	s.restart.Stop()
	if s.cmd != nil {
		passOn(s.cmd.Process, sig)
	}
}
