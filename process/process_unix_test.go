//go:build unix

package process_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/process"
	"example.com/eddy/stream"
)

// checkNoChildren fails the test if this process has a child, running or not.
func checkNoChildren(t *testing.T) {
	if pid, err := syscall.Wait4(-1, nil, unix.WNOHANG, nil); !errors.Is(err, syscall.ECHILD) {
		t.Errorf("a child is left: wait4 returned %d, %v", pid, err)
	}
}

// echo returns the cheapest command that prints text, perhaps with a line ending. With no environment it
// loads no locale.
func echo(_ testing.TB, text string) *exec.Cmd {
	return &exec.Cmd{Path: "/bin/echo", Args: []string{"echo", text}, Env: []string{}}
}

func TestStopAsksFirst(t *testing.T) {
	r := newRig(t)
	var out capture
	c := r.start("term out=-bye", process.Config{Stdout: out.handler(), Grace: time.Hour})
	r.awaitText(&out, "up")
	c.Stop()
	assert.OK(t, r.Run(t.Context()))
	assert.OK(t, c.err)
	assert.Equal(t, "the output", out.String(), "up-bye")
}

func TestStopKillsAfterTheGrace(t *testing.T) {
	r := newRig(t)
	var out capture
	c := r.start("ignore out=up hang", process.Config{Stdout: out.handler(), Grace: time.Millisecond})
	r.awaitText(&out, "up")
	c.Stop()
	assert.Equal(t, "the result", fmt.Sprint(c.await()), "signal: killed")
	assert.Equal(t, "the signal", c.status.Signal, os.Kill)
}

func TestStopSendsNoSecondSIGTERM(t *testing.T) {
	r := newRig(t)
	var out capture
	c := r.start("term term out=again", process.Config{Stdout: out.handler(), Grace: 100 * time.Millisecond})
	r.awaitText(&out, "up")
	assert.OK(t, c.Signal(syscall.SIGTERM))
	r.awaitText(&out, "upup")
	c.Stop()
	assert.Equal(t, "the result", fmt.Sprint(c.await(), " ", &out), "signal: killed upup")
}

func TestStopWaitsForTheGroupAndLetsItWrite(t *testing.T) {
	r := newRig(t)
	var out capture
	c := r.start("spawn=term,cat hang", process.Config{
		Stdin: new(stream.Handler), Stdout: out.handler(), Grace: time.Hour, WaitDelay: time.Millisecond,
	})
	r.awaitText(&out, "up")
	c.Stop()
	c.awaitExit()
	r.runFor(50 * time.Millisecond)
	c.Stdin.WriteString("-bye")
	r.awaitText(&out, "up-bye")
	c.Stdout.Close()
	r.runFor(50 * time.Millisecond)
	assert.Equal(t, "calls of done while the group has a member", c.calls, 0)
	assert.OK(t, c.Signal(os.Kill))
	assert.Equal(t, "the result", fmt.Sprint(c.await()), "signal: terminated")
}

// The member is the test's own child, because an orphan stays in its group until init reaps it.
func TestStopEndsOnceTheGroupIsEmpty(t *testing.T) {
	r := newRig(t)
	leader, member := command(t, "hang"), command(t, "hang")
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	c := r.startCmd(leader, process.Config{Grace: time.Hour, Started: func(p *process.Process) {
		member.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: p.Pid()}
		assert.OK(t, member.Start())
		p.Stop()
	}})
	c.awaitExit()
	assert.Equal(t, "the member's result", fmt.Sprint(member.Wait()), "signal: terminated")
	assert.Equal(t, "the result", fmt.Sprint(c.await()), "signal: terminated")
}

func TestGroupThatTheChildIsIn(t *testing.T) {
	own := assert.Must(unix.Getpgid(0))
	for name, test := range map[string]struct {
		attr           *syscall.SysProcAttr
		noGroup, leads bool
	}{
		"default": {leads: true},
		"Setpgid": {attr: &syscall.SysProcAttr{Setpgid: true}, leads: true},
		"joining": {attr: &syscall.SysProcAttr{Setpgid: true, Pgid: own}},
		"NoGroup": {attr: new(syscall.SysProcAttr), noGroup: true},
	} {
		t.Run(name, func(t *testing.T) {
			cmd := command(t, "hang")
			cmd.SysProcAttr = test.attr
			c := newRig(t).startCmd(cmd, process.Config{NoGroup: test.noGroup, Started: func(p *process.Process) {
				assert.Equal(t, "the group", assert.Must(unix.Getpgid(p.Pid())), map[bool]int{true: p.Pid(), false: own}[test.leads])
				p.Stop()
			}})
			assert.Equal(t, "the result", fmt.Sprint(c.await()), "signal: terminated")
		})
	}
}

func TestEmptyGroupIsNotSignalled(t *testing.T) {
	r := newRig(t)
	c := r.start("out=x", process.Config{Stdout: new(stream.Handler)})
	c.Stdout.Pause(stream.Reading)
	c.awaitExit()
	assert.Eventually(t, "the child is reaped", func() bool { return syscall.Kill(c.Pid(), 0) != nil })
	assert.ErrorIs(t, c.Signal(syscall.Signal(0)), os.ErrProcessDone)
}

func TestRunningChildrenHaveNoGoroutines(t *testing.T) {
	r := newRig(t)
	before, started := runtime.NumGoroutine(), 0
	r.ctx = t.Context()
	h := new(stream.Handler)
	for range 30 {
		r.startCmd(exec.Command("cat"), process.Config{Stdin: h, Stdout: h, Stderr: h, Started: func(*process.Process) { started++ }})
	}
	r.Until("the starts", func() bool { return started == 30 })
	assert.GoroutinesAtMost(t, before+2) // those of SIGCHLD
}

func TestStatusSurvivesAWatcherOfAnyChild(t *testing.T) {
	r := newRig(t)
	reaper := assert.Must(eddy.New(eddy.Config{}))
	defer reaper.Close()
	reaped := 0
	var all eddy.Child
	all.Init(reaper, func(eddy.ChildStatus) { reaped++ })
	assert.OK(t, all.StartPid(eddy.AnyChild))
	reap := func(n int) {
		for reaped < n {
			assert.OK(t, reaper.RunOnce(t.Context()))
		}
	}

	var out capture
	unwatched := r.start("out=text exit=3", process.Config{Stdout: out.handler()})
	reap(1) // before the child's own loop has heard of its start
	assert.Equal(t, "the result", fmt.Sprint(unwatched.await(), " ", unwatched.status.ExitCode, " ", &out), "exit status 3 3 text")

	watched := r.start("cat", process.Config{Stdin: new(stream.Handler)})
	r.Until("the start", func() bool { return watched.Pid() != 0 })
	watched.Stdin.Abort(nil)
	reap(2)
	assert.ErrorIs(t, watched.Signal(syscall.Signal(0)), os.ErrProcessDone)
	assert.OK(t, watched.await())
}

// Each higher limit moves the failure to a later step of the start. The rig checks for leaks.
func TestLackOfDescriptorsIsAnErrorAtEveryStep(t *testing.T) {
	needFailingExec(t)
	r, h := newRig(t), new(stream.Handler)
	var normal syscall.Rlimit
	assert.OK(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &normal))
	defer func() { assert.OK(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &normal)) }()
	failures := 0
	for limit := (syscall.Rlimit{Cur: 8, Max: normal.Max}); ; limit.Cur++ {
		assert.OK(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
		var late error
		_, err := process.Start(t.Context(), r.Loop, echo(t, "x"), process.Config{Stdin: h, Stdout: h, Stderr: h},
			func(_ eddy.ChildStatus, err error) { late = err })
		assert.OK(t, r.Run(t.Context()))
		if err = errors.Join(err, late); !errors.Is(err, syscall.EMFILE) && !errors.Is(err, syscall.EBADF) {
			assert.OK(t, err)
			break
		}
		failures++
	}
	assert.Equal(t, "some starts failed", failures > 3, true)
}
