package frame_test

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/stream/frame"
)

func holding(t *testing.T, source, text string) *os.File {
	if source == "pipe" {
		if runtime.GOOS == "windows" {
			t.Skip("Windows cannot poll a pipe")
		}
		r, w, err := os.Pipe()
		assert.OK(t, err)
		defer w.Close()
		_, err = w.WriteString(text)
		assert.OK(t, err)
		return r
	}
	name := filepath.Join(t.TempDir(), "text")
	assert.OK(t, os.WriteFile(name, []byte(text), 0o600))
	f, err := os.Open(name)
	assert.OK(t, err)
	return f
}

func TestLastLineOfAFileNeedsNoEnding(t *testing.T) {
	lines := frame.Lines(buffer.LFOrCRLF, frame.Config{MaxSize: 3})
	for _, source := range []string{"file", "pipe"} {
		t.Run(source, func(t *testing.T) {
			for _, c := range []struct {
				framer     *frame.Framer
				text, want string
				err        error
			}{
				{lines, "one\ntwo", "one|two", nil},
				{lines, "one\r\ntwo\r", "one|two", nil},
				{lines, "one\ntwo\n", "one|two", nil},
				{lines, "one\nthree", "one", frame.ErrTooLong},
				{frame.Delimited("::", frame.Config{MaxSize: 3}), "one::two", "one|two", nil},
				{frame.Delimited("::", frame.Config{MaxSize: 3}), "one::two:", "one", frame.ErrTooLong},
				{frame.BigEndian(1, frame.Config{}), "\x03one\x03tw", "one", io.ErrUnexpectedEOF},
			} {
				r := newRig(t)
				s, err := stream.Adopt(r.Loop, holding(t, source, c.text), stream.Config{})
				assert.OK(t, err)
				var got []string
				e := r.Watch(s)
				e.Change(func(h *stream.Handler) {
					h.EOF = nil
					h.Data = c.framer.Data(func(s *stream.Stream, p []byte) {
						got = append(got, string(p))
						s.Pause(stream.Reading)
						r.After(0, func() { s.Resume(stream.Reading) })
					})
				})
				if e.AwaitClosed(c.err); strings.Join(got, "|") != c.want {
					t.Errorf("%q gave %q", c.text, got)
				}
			}
		})
	}
}

func TestLastLineOfAConnectionNeedsASettingAndACleanEnd(t *testing.T) {
	for _, c := range []struct {
		allow, reset bool
		want         []string
	}{{false, false, []string{"one"}}, {true, false, []string{"one", "two"}}, {true, true, []string{"one"}}} {
		w := pair(t, frame.Lines(buffer.LF, frame.Config{AllowUnterminated: c.allow}))
		w.peer.WriteString("one\ntwo")
		w.holds("one")
		if c.reset {
			w.peer.Abort(nil)
		} else {
			w.peer.Close()
		}
		if w.reader.Await("closed"); !slices.Equal(w.frames, c.want) || (w.reader.Err == nil) != (len(c.want) == 2) {
			t.Errorf("%+v: got %q and %v", c, w.frames, w.reader.Err)
		}
	}
}

func TestMeterNamesTheProgramsFunctionThroughFramersAndFilters(t *testing.T) {
	loop, clock := eddytest.NewVirtualLoop(t, eddy.Config{})
	meter, slow := loop.Meter(), slowness{clock}
	filtered := streamtest.Pair.Filtered(func() stream.Filter { return stream.Filter{In: slow.filter} }, 0)
	w := connect(streamtest.NewRig(t, loop), filtered, stream.Config{}, frame.Lines(buffer.LF, frame.Config{}))
	w.reader.Change(func(h *stream.Handler) { h.Data, h.EOF = w.framer.Data(slow.frame), slow.eof })
	for _, step := range []struct {
		act  func()
		want string
	}{
		{func() { w.peer.WriteString("part of a line") }, "slowness.filter"},
		{func() { w.peer.WriteString("\n") }, "slowness.frame"},
		{w.peer.CloseWrite, "slowness.eof"},
	} {
		step.act()
		if w.Settle(); !strings.Contains(meter.Read().SlowestCallback, step.want) {
			t.Errorf("the meter names %q, want %s", meter.Read().SlowestCallback, step.want)
		}
	}
}

type slowness struct{ clock *eddytest.Clock }

func (s slowness) filter(dst, src *buffer.Buffer, room int, _ stream.Mode) error {
	s.clock.Advance(time.Duration(src.MoveTo(dst, room)))
	return nil
}

func (s slowness) frame(*stream.Stream, []byte) { s.clock.Advance(time.Second) }
func (s slowness) eof(*stream.Stream)           { s.clock.Advance(time.Minute) }
