package process_test

import (
	"bytes"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/process"
	"example.com/eddy/stream"
)

// A writerFunc is a Writer that cannot be compared.
type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// startBlocked starts a child whose output goes to out, and returns once a write is waiting for the gate.
func (r *rig) startBlocked(steps string, out io.Writer, config process.Config) (c *run, gate chan struct{}) {
	cmd, gate, blocked := command(r.T, steps), make(chan struct{}), false
	cmd.Stdout = writerFunc(func(p []byte) (int, error) {
		_ = r.Remote().Post(func() { blocked = true })
		<-gate
		return out.Write(p)
	})
	c = r.startCmd(cmd, config)
	r.Until("the first write", func() bool { return blocked })
	return c, gate
}

func TestSlowWriterOfTheCmdLosesNothing(t *testing.T) {
	for steps, want := range map[string]error{"out=first cat": nil, "out=first cat spawn=flood": exec.ErrWaitDelay} {
		r := newRig(t)
		var out bytes.Buffer
		c, gate := r.startBlocked(steps, &out, process.Config{Stdin: new(stream.Handler), WaitDelay: time.Millisecond})
		c.Stdin.WriteString(" second")
		c.Stdin.Close()
		c.awaitExit()
		r.runFor(50 * time.Millisecond)
		close(gate)
		assert.Equal(t, "the error", c.await(), want)
		assert.Equal(t, "the output", strings.TrimRight(out.String(), "\x00"), "first second")
	}
}

func TestWritersOfTheCmdGetTheirOwnOutput(t *testing.T) {
	r := newRig(t)
	var out, errOut, both bytes.Buffer
	apart, together := command(t, "pattern=1000000 err=2"), command(t, "out=1 err=2 out=3 err=4")
	apart.Stdout, apart.Stderr = writerFunc(out.Write), writerFunc(errOut.Write)
	together.Stdout, together.Stderr = &both, &both
	for _, cmd := range []*exec.Cmd{apart, together} {
		c := r.startCmd(cmd, process.Config{})
		assert.Equal(t, "it has no streams", c.Stdout == nil && c.Stderr == nil, true)
		assert.OK(t, c.await())
	}
	assert.Equal(t, "all the output", bytes.Equal(out.Bytes(), pattern(1000000)), true)
	assert.Equal(t, "the others", errOut.String()+" "+both.String(), "2 1234")
	assert.Equal(t, "the Cmd still names its writer", together.Stdout == &both && together.Stderr == &both, true)
}

func TestFailureOfAWriterIsReportedAndBreaksThePipe(t *testing.T) {
	for _, steps := range []string{"out=last", "flood"} {
		cmd := command(t, steps)
		cmd.Stdout = writerFunc(func([]byte) (int, error) { return 0, io.ErrShortBuffer })
		c := newRig(t).startCmd(cmd, process.Config{})
		assert.ErrorIs(t, c.await(), io.ErrShortBuffer)
		assert.Equal(t, "it gave up by itself", c.status.ExitCode == 99, false)
	}
}

func TestClosingTheLoopWaitsForAWriteUnderWay(t *testing.T) {
	for _, steps := range []string{"out=text", "out=text hang"} {
		r := newRig(t)
		var out bytes.Buffer
		c, gate := r.startBlocked(steps, &out, process.Config{})
		if steps == "out=text" {
			c.awaitExit()
		}
		time.AfterFunc(20*time.Millisecond, func() { close(gate) })
		assert.OK(t, r.Close())
		assert.ErrorIs(t, c.err, eddy.ErrClosed)
		assert.Equal(t, "the output", out.String(), "text")
	}
}
