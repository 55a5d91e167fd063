package process_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/process"
	"example.com/eddy/stream"
)

// As a child, the test binary takes its arguments as steps, each "name" or "name=value".
func TestMain(m *testing.M) {
	proctest.Main(m, func() {
		time.AfterFunc(time.Minute, func() { os.Exit(99) })
		for _, step := range os.Args[1:] {
			name, value, _ := strings.Cut(step, "=")
			runStep(name, value)
		}
	})
}

func runStep(name, value string) {
	n, _ := strconv.Atoi(value)
	switch name {
	case "out":
		fmt.Print(value)
	case "err":
		fmt.Fprint(os.Stderr, value)
	case "pattern":
		assert.Must(os.Stdout.Write(pattern(n)))
	case "flood": // until the pipe breaks
		for err := error(nil); err == nil; {
			_, err = os.Stdout.Write(make([]byte, 4096))
		}
	case "cat":
		assert.Must(io.Copy(os.Stdout, os.Stdin))
	case "hang":
		time.Sleep(time.Hour)
	case "ignore":
		signal.Ignore(syscall.SIGTERM)
	case "term": // prints "up", and waits for SIGTERM
		got := make(chan os.Signal, 1)
		signal.Notify(got, syscall.SIGTERM)
		fmt.Print("up")
		<-got
	case "spawn": // a grandchild, with commas between its steps
		words := append(strings.Fields(os.Getenv("EDDY_TEST_EXEC")), os.Args[0])
		cmd := exec.Command(words[0], append(words[1:], strings.Split(value, ",")...)...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		if err := cmd.Start(); err != nil {
			panic(err)
		}
	case "exit":
		os.Exit(n)
	}
}

// pattern returns n bytes in which a gap or a repeat shows.
func pattern(n int) (p []byte) {
	for i := 0; len(p) < n; i++ {
		p = append(strconv.AppendInt(p, int64(i), 10), '\n')
	}
	return p[:n]
}

// command returns a Cmd without a context, which takes the steps.
func command(t testing.TB, steps string) *exec.Cmd {
	withContext := proctest.Command(t, strings.Fields(steps)...)
	return &exec.Cmd{Path: withContext.Path, Args: withContext.Args, Env: withContext.Env}
}

type rig struct {
	*streamtest.Rig
	ctx context.Context
}

func newRig(t *testing.T) *rig {
	eddytest.CheckLeaks(t)
	t.Cleanup(func() { checkNoChildren(t) })
	return &rig{streamtest.NewRig(t, eddytest.NewLoop(t, eddy.Config{})), context.Background()}
}

// A run is a process, and what has been heard of it.
type run struct {
	*process.Process
	r      *rig
	exited bool
	calls  int // of done
	status eddy.ChildStatus
	err    error
}

func (r *rig) start(steps string, config process.Config) *run {
	r.T.Helper()
	return r.startCmd(command(r.T, steps), config)
}

func (r *rig) startCmd(cmd *exec.Cmd, config process.Config) *run {
	r.T.Helper()
	c, exited := &run{r: r}, config.Exited
	config.Exited = func(p *process.Process) {
		c.exited = true
		if exited != nil {
			exited(p)
		}
	}
	p, err := process.Start(r.ctx, r.Loop, cmd, config, func(status eddy.ChildStatus, err error) {
		c.calls++
		c.status, c.err = status, err
	})
	assert.OK(r.T, err)
	c.Process = p
	r.T.Cleanup(func() {
		assert.OK(r.T, r.Close())
		assert.Equal(r.T, "calls of done", c.calls, 1)
	})
	return c
}

// await runs the loop until done has run, and returns its error.
func (c *run) await() error {
	c.r.T.Helper()
	c.r.Until("the result", func() bool { return c.calls > 0 })
	return c.err
}

func (c *run) awaitExit() {
	c.r.T.Helper()
	c.r.Until("the exit", func() bool { return c.exited })
}

// runFor lets timers up to d away fire.
func (r *rig) runFor(d time.Duration) {
	passed := false
	r.After(d, func() { passed = true })
	r.Until("the delay", func() bool { return passed })
}

// A capture keeps what a stream delivers.
type capture struct {
	text   []byte
	closed bool
}

func (c *capture) String() string { return string(c.text) }

func (c *capture) handler() *stream.Handler {
	return &stream.Handler{
		Data:   func(_ *stream.Stream, in stream.Input) { c.text = append(c.text, in.Next(in.Len())...) },
		Closed: func(*stream.Stream, error) { c.closed = true },
	}
}

func (r *rig) awaitText(c *capture, want string) {
	r.T.Helper()
	r.Until("the output "+want, func() bool { return len(c.text) >= len(want) })
	assert.Equal(r.T, "the output", c.String(), want)
}
