package process_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/process"
	"example.com/eddy/stream"
)

func TestCallbacksComeInOrderAndDoneLast(t *testing.T) {
	r := newRig(t)
	var out, errOut capture
	var log []string
	cmd := command(t, "out=hello err=oops exit=3")
	p, err := process.Start(t.Context(), r.Loop, cmd, process.Config{
		Stdout: out.handler(), Stderr: errOut.handler(),
		Started: func(p *process.Process) { log = append(log, fmt.Sprint("started ", p.Pid() > 0)) },
		Exited:  func(*process.Process) { log = append(log, "exited") },
	}, func(status eddy.ChildStatus, err error) {
		log = append(log, fmt.Sprint(status, ", ", &out, " ", out.closed, " ", &errOut, " ", errOut.closed))
		exit, ok := errors.AsType[*exec.ExitError](err)
		assert.Equal(t, "an ExitError with status 3", ok && exit.ExitCode() == 3, true)
		assert.Equal(t, "the id", status.Pid, cmd.ProcessState.Pid())
	})
	assert.OK(t, err)
	assert.Equal(t, "the id before the start", p.Pid(), 0)
	assert.Equal(t, "the input stream", p.Stdin, nil)
	assert.OK(t, r.Run(t.Context()))
	assert.Equal(t, "the calls", strings.Join(log, "; "), "started true; exited; exit status 3, hello true oops true")
	assert.ErrorIs(t, p.Signal(os.Kill), os.ErrProcessDone)
	p.Stop()
	assert.Equal(t, "calls after done", len(log), 3)
}

func TestZeroConfigGivesTheNullDevice(t *testing.T) {
	assert.OK(t, newRig(t).start("cat pattern=1000000 err=x", process.Config{}).await())
}

func needFailingExec(t *testing.T) {
	if os.Getenv("EDDY_TEST_EXEC") != "" {
		t.Skip("under the emulator, a forked process whose exec fails never exits")
	}
}

func TestFailureToStartReachesDoneAndClosesTheStreams(t *testing.T) {
	needFailingExec(t)
	r := newRig(t)
	var in, out capture
	c := r.startCmd(&exec.Cmd{Path: filepath.Join(t.TempDir(), "missing.exe")}, process.Config{
		Stdin: in.handler(), Stdout: out.handler(), Started: func(*process.Process) { t.Error("Started ran") },
	})
	c.Stop()
	assert.OK(t, r.Run(t.Context()))
	assert.Equal(t, "not found", errors.Is(c.err, fs.ErrNotExist) || errors.Is(c.err, exec.ErrNotFound), true)
	assert.Equal(t, "the status", c.status, eddy.ChildStatus{ExitCode: -1})
	assert.Equal(t, "closed, and no exit", in.closed && out.closed && !c.exited, true)
}

func TestStartThatFailsAtOnceCallsNothing(t *testing.T) {
	r := newRig(t)
	var out capture
	start := func(cmd *exec.Cmd, config process.Config) error {
		config.Stdout = out.handler()
		_, err := process.Start(t.Context(), r.Loop, cmd, config, func(eddy.ChildStatus, error) { t.Error("done ran") })
		return err
	}
	assert.ErrorIs(t, start(exec.Command("no-such-command"), process.Config{}), exec.ErrNotFound)
	for _, config := range []process.Config{{Grace: -1}, {Stream: stream.Config{MaxRead: -1}}} {
		assert.Equal(t, "a negative field is refused", strings.Contains(fmt.Sprint(start(command(t, ""), config)), "negative"), true)
	}
	assert.OK(t, r.Run(t.Context()))
	assert.OK(t, r.Close())
	assert.ErrorIs(t, start(command(t, ""), process.Config{}), eddy.ErrClosed)
	assert.Equal(t, "Closed ran", out.closed, false)
}

func TestMisuse(t *testing.T) {
	r, h := newRig(t), new(stream.Handler)
	start := func(cmd *exec.Cmd, config process.Config) func() {
		return func() { _, _ = process.Start(t.Context(), r.Loop, cmd, config, func(eddy.ChildStatus, error) {}) }
	}
	assert.Panics(t, "only one of", start(&exec.Cmd{Stdin: os.Stdin}, process.Config{Stdin: h}))
	assert.Panics(t, "only one of", start(&exec.Cmd{Stdout: os.Stdout}, process.Config{Stdout: h}))
	assert.Panics(t, "only one of", start(&exec.Cmd{Stderr: os.Stderr}, process.Config{Stderr: h}))
	assert.Panics(t, "only one of", start(&exec.Cmd{Stderr: os.Stderr}, process.Config{MergeStderr: true}))
	assert.Panics(t, "has been started", start(&exec.Cmd{Process: new(os.Process)}, process.Config{}))
	assert.Panics(t, "done must not be nil", func() { _, _ = process.Start(t.Context(), r.Loop, new(exec.Cmd), process.Config{}, nil) })
}

// gatedWriter is a Writer that waits.
type gatedWriter struct {
	gate chan struct{}
	text []byte
}

func (w *gatedWriter) Write(p []byte) (int, error) {
	<-w.gate
	w.text = append(w.text, p...)
	return len(p), nil
}

func TestReaderAndWriterOfTheCmdDoNotBlockTheLoop(t *testing.T) {
	r := newRig(t)
	cmd, out := command(t, "cat err=!"), &gatedWriter{gate: make(chan struct{})}
	cmd.Stdin, cmd.Stdout = strings.NewReader("text"), out
	c := r.startCmd(cmd, process.Config{MergeStderr: true, WaitDelay: time.Minute})
	c.awaitExit()
	r.runFor(20 * time.Millisecond)
	assert.Equal(t, "calls of done before the writer has finished", c.calls, 0)
	close(out.gate)
	assert.OK(t, c.await())
	assert.Equal(t, "the output", string(out.text), "text!")
}

func TestWaitDelayAlsoBoundsAWriterOfTheCmd(t *testing.T) {
	cmd := command(t, "spawn=flood")
	cmd.Stdout = io.Discard
	assert.ErrorIs(t, newRig(t).startCmd(cmd, process.Config{WaitDelay: time.Millisecond}).await(), exec.ErrWaitDelay)
}

func TestCommandContextStillKills(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	plain := command(t, "hang")
	cmd := exec.CommandContext(ctx, plain.Path, plain.Args[1:]...)
	cmd.Env = plain.Env
	c := r.startCmd(cmd, process.Config{Started: func(*process.Process) { cancel() }})
	_, killed := errors.AsType[*exec.ExitError](c.await())
	assert.Equal(t, "an ExitError", killed && c.status.ExitCode != 99, true)
}

func TestContextStopsTheChild(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.ctx = ctx
	c := r.start("hang", process.Config{Started: func(*process.Process) { cancel() }})
	assert.ErrorIs(t, c.await(), context.Canceled)
	_, hasStatus := errors.AsType[*exec.ExitError](c.err)
	assert.Equal(t, "the error has the status too", hasStatus && c.status.ExitCode != 99, true)

	late := r.start("hang", process.Config{Stdout: new(stream.Handler)})
	assert.Equal(t, "the error with a context that had ended", late.await(), context.Canceled)
	assert.Equal(t, "its id", late.Pid(), 0)
}

func TestContextThatEndsAfterTheExitIsNoError(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.ctx = ctx
	var out capture
	c := r.start("out=all", process.Config{Stdout: out.handler(), Exited: func(*process.Process) { cancel() }})
	c.Stdout.Pause(stream.Reading)
	c.awaitExit()
	r.runFor(20 * time.Millisecond)
	c.Stdout.Resume(stream.Reading)
	assert.OK(t, c.await())
	assert.Equal(t, "the output", out.String(), "all")
}

func TestSignalWaitsForTheStart(t *testing.T) {
	c := newRig(t).start("hang", process.Config{})
	assert.OK(t, c.Signal(os.Kill))
	want := map[bool]string{false: "signal: killed", true: "exit status 1"}[runtime.GOOS == "windows"]
	assert.Equal(t, "the result", fmt.Sprint(c.await()), want)
}

type otherSignal struct{}

func (otherSignal) Signal()        {}
func (otherSignal) String() string { return "other" }

func TestSignalThatTheSystemLacksIsRefused(t *testing.T) {
	c := newRig(t).start("", process.Config{})
	assert.ErrorIs(t, c.Signal(otherSignal{}), errors.ErrUnsupported)
	if runtime.GOOS == "windows" {
		assert.ErrorIs(t, c.Signal(os.Interrupt), errors.ErrUnsupported)
	}
	assert.OK(t, c.await())
}

func TestStopReachesTheGroupBeforeAndAfterTheExit(t *testing.T) {
	for _, steps := range []string{"spawn=out=up,hang hang", "spawn=out=up,hang"} {
		r := newRig(t)
		var out capture
		c := r.start(steps, process.Config{Stdout: out.handler(), WaitDelay: -1, Grace: 100 * time.Millisecond})
		r.awaitText(&out, "up")
		if !strings.HasSuffix(steps, " hang") {
			c.awaitExit()
		}
		c.Stop()
		assert.Equal(t, "it failed", c.await() != nil, strings.HasSuffix(steps, " hang")) // the pipe has no writer left
	}
}

func TestNoGroupSignalsOnlyTheChild(t *testing.T) {
	r := newRig(t)
	var out capture
	c := r.start("spawn=out=up,cat hang", process.Config{Stdin: new(stream.Handler), Stdout: out.handler(), NoGroup: true, WaitDelay: -1})
	r.awaitText(&out, "up")
	c.Stop()
	c.awaitExit()
	assert.ErrorIs(t, c.Signal(os.Kill), os.ErrProcessDone)
	c.Stdin.WriteString(" still")
	c.Stdin.Close()
	_ = c.await()
	assert.Equal(t, "the grandchild's output", out.String(), "up still")
}

func TestClosingTheLoopEndsChildrenInEveryPhase(t *testing.T) {
	for name, streamsFirst := range map[string]bool{"streams close first": true, "streams close last": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			if !streamsFirst {
				a, _, err := stream.Pair(r.Loop, stream.Config{})
				assert.OK(t, err)
				a.Abort(nil)
			}
			var out, unread capture
			exited := r.start("out=unread", process.Config{Stdout: unread.handler()})
			exited.Stdout.Pause(stream.Reading)
			exited.awaitExit()
			all := []*run{exited, r.start("ignore out=up hang", process.Config{Stdin: new(stream.Handler), Stdout: out.handler()})}
			r.awaitText(&out, "up")
			for range 10 {
				all = append(all, r.start("hang", process.Config{Stderr: new(stream.Handler)}), r.start("hang", process.Config{}))
			}
			time.Sleep(time.Millisecond) // so that one is likely to be in the middle of its start
			assert.OK(t, r.Close())
			for _, c := range all {
				assert.ErrorIs(t, c.err, eddy.ErrClosed)
			}
			assert.Equal(t, "the streams have closed", out.closed && unread.closed, true)
		})
	}
}

func TestPanicInOneDoneAtCloseSkipsNoOther(t *testing.T) {
	r := newRig(t)
	started := 0
	config := process.Config{Started: func(*process.Process) { started++ }}
	assert.Must(process.Start(t.Context(), r.Loop, command(t, "hang"), config, func(eddy.ChildStatus, error) { panic("in done") }))
	other := r.start("hang", config)
	r.Until("both starts", func() bool { return started == 2 })
	assert.Panics(t, "in done", func() { r.Close() })
	assert.ErrorIs(t, other.err, eddy.ErrClosed)
}

func TestFileOfTheCmdGoesStraightToTheChild(t *testing.T) {
	file := assert.Must(os.Create(filepath.Join(t.TempDir(), "log")))
	defer file.Close()
	cmd := command(t, "out=a err=b")
	cmd.Stdout = file
	assert.OK(t, newRig(t).startCmd(cmd, process.Config{MergeStderr: true}).await())
	assert.Equal(t, "the file", string(assert.Must(os.ReadFile(file.Name()))), "ab")
}
