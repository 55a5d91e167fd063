package process_test

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/process"
	"example.com/eddy/stream"
	"example.com/eddy/stream/frame"
)

func TestBulkGoesThroughTheChild(t *testing.T) {
	var in, out capture
	c := newRig(t).start("cat", process.Config{Stdin: in.handler(), Stdout: out.handler()})
	c.Stdin.Write(pattern(4 << 20))
	c.Stdin.CloseWrite()
	assert.OK(t, c.await())
	assert.Equal(t, "the output is the input", bytes.Equal(out.text, pattern(4<<20)), true)
	assert.Equal(t, "the input has closed", in.closed, true)
}

func TestMergedOutputKeepsItsOrder(t *testing.T) {
	var out capture
	assert.OK(t, newRig(t).start("out=1 err=2 out=3 err=4", process.Config{Stdout: out.handler(), MergeStderr: true}).await())
	assert.Equal(t, "the output", out.String(), "1234")
}

func TestHandlerWithoutDataDiscards(t *testing.T) {
	closed := false
	h := &stream.Handler{Closed: func(*stream.Stream, error) { closed = true }}
	assert.OK(t, newRig(t).start("pattern=2000000", process.Config{Stdout: h, Stream: stream.Config{MaxInput: 1}}).await())
	assert.Equal(t, "Closed ran", closed, true)
}

func TestPausedStreamHoldsTheChildUpAndKeepsAllForALaterHandler(t *testing.T) {
	r := newRig(t)
	c := r.start("pattern=4000000", process.Config{Stdout: new(stream.Handler)})
	c.Stdout.Pause(stream.Reading)
	r.runFor(200 * time.Millisecond)
	assert.Equal(t, "the child has finished", c.exited, false)
	var out capture
	c.Stdout.SetHandler(out.handler())
	c.Stdout.Resume(stream.Reading)
	assert.OK(t, c.await())
	assert.Equal(t, "all the output", bytes.Equal(out.text, pattern(4000000)), true)
}

func TestInputThatTheChildDidNotTakeIsReportedToItsStreamAlone(t *testing.T) {
	for _, steps := range []string{"", "spawn=flood"} { // the grandchild keeps the input open
		r := newRig(t)
		c := r.start(steps, process.Config{Stdin: new(stream.Handler), Stdout: new(stream.Handler), WaitDelay: time.Millisecond})
		in := r.Watch(c.Stdin)
		in.Write(pattern(1 << 20))
		in.AwaitClosed(syscall.EPIPE)
		_ = c.await()
		assert.Equal(t, "the exit code", c.status.ExitCode, 0)
	}
}

func TestOpenInputIsClosedAtTheEnd(t *testing.T) {
	r := newRig(t)
	c := r.start("", process.Config{Stdin: new(stream.Handler)})
	in := r.Watch(c.Stdin)
	assert.OK(t, c.await())
	in.AwaitClosed(nil)
}

func TestClosingTheOutputBreaksTheChildsPipe(t *testing.T) {
	h := &stream.Handler{Data: func(s *stream.Stream, _ stream.Input) { s.Abort(io.ErrShortBuffer) }}
	c := newRig(t).start("flood", process.Config{Stdout: h})
	assert.ErrorIs(t, c.await(), io.ErrShortBuffer)
	assert.Equal(t, "it gave up by itself", c.status.ExitCode == 99, false)
}

func TestOutputLeftUnconsumedIsAnError(t *testing.T) {
	h := &stream.Handler{Data: func(*stream.Stream, stream.Input) {}}
	assert.ErrorIs(t, newRig(t).start("out=x", process.Config{Stdout: h}).await(), io.ErrUnexpectedEOF)
}

// The reader takes nothing until long after WaitDelay, and then a line in each iteration.
func TestWaitDelayLosesNothingThatTheChildWrote(t *testing.T) {
	const size = 3998 // any pipe holds that, and it ends in the middle of a line
	for steps, want := range map[string]error{"": nil, "spawn=cat": exec.ErrWaitDelay} {
		r := newRig(t)
		var lines [][]byte
		c := r.start(fmt.Sprint(steps, " pattern=", size), process.Config{
			Stdin: new(stream.Handler), // the grandchild lasts until that is closed
			Stdout: &stream.Handler{Data: frame.Lines(buffer.LF, frame.Config{}).Data(func(s *stream.Stream, line []byte) {
				lines = append(lines, bytes.Clone(line))
				s.Pause(stream.Reading)
				r.After(0, func() { s.Resume(stream.Reading) })
			})},
			Stream:    stream.Config{MaxRead: 100},
			WaitDelay: time.Millisecond,
		})
		c.Stdout.Pause(stream.Reading)
		c.awaitExit()
		r.runFor(50 * time.Millisecond)
		assert.Equal(t, "calls of done during the pause", c.calls, 0)
		c.Stdout.Resume(stream.Reading)
		assert.Equal(t, "the error", c.await(), want)
		assert.Equal(t, "the output", string(bytes.Join(lines, []byte("\n"))), string(pattern(size)))
	}
}

func TestWaitDelayEndsAGrandchildThatNeverStopsWriting(t *testing.T) {
	var out capture
	c := newRig(t).start("out=own spawn=flood", process.Config{Stdout: out.handler(), WaitDelay: 50 * time.Millisecond})
	assert.Equal(t, "the error", c.await(), exec.ErrWaitDelay)
	assert.Equal(t, "the child's output", string(bytes.Trim(out.text, "\x00")), "own")
}

func TestGrandchildsOutputWithinWaitDelayIsDelivered(t *testing.T) {
	for _, delay := range []time.Duration{-1, time.Minute} {
		var out capture
		assert.OK(t, newRig(t).start("spawn=cat", process.Config{
			Stdin: new(stream.Handler), Stdout: out.handler(), WaitDelay: delay,
			Exited: func(p *process.Process) {
				p.Stdin.WriteString("late")
				p.Stdin.Close()
			},
		}).await())
		assert.Equal(t, "the output", out.String(), "late")
	}
}

func TestOutputTakesAFilter(t *testing.T) {
	c := newRig(t).start("out=quiet", process.Config{Stdout: new(stream.Handler)})
	upper := func(dst, src *buffer.Buffer, _ int, _ stream.Mode) error {
		_, err := dst.Write(bytes.ToUpper(assert.Must(io.ReadAll(src))))
		return err
	}
	var out capture
	assert.Must(stream.Stack(c.Stdout, stream.Filter{In: upper})).SetHandler(out.handler())
	assert.OK(t, c.await())
	assert.Equal(t, "the output", out.String(), "QUIET")
}
