package frame_test

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"testing"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/stream/frame"
)

func TestPauseTakesEffectBetweenFrames(t *testing.T) {
	forEachFormat(t, func(t *testing.T, f format) {
		w := connect(newRig(t), streamtest.TCP, stream.Config{}, f.new(frame.Config{}))
		w.onFrame = func(s *stream.Stream, _ []byte) { s.Pause(stream.Reading) }
		frames := []string{"one", "", "three"}
		w.send(frames...)
		w.peer.Close()
		for i := range frames {
			w.holds(frames[:i+1]...)
			w.reader.Resume(stream.Reading)
		}
		w.reader.AwaitClosed(nil)
	})
}

func TestNoFrameFollowsAClose(t *testing.T) {
	for _, end := range []func(*stream.Stream){(*stream.Stream).Close, func(s *stream.Stream) { s.Abort(nil) }} {
		forEachFormat(t, func(t *testing.T, f format) {
			w := pair(t, f.new(frame.Config{}))
			w.onFrame = func(s *stream.Stream, _ []byte) { end(s) }
			w.send("one", "two")
			w.holds("one")
			fails(t, w.framer.Write(w.reader.Stream, []byte("late")), net.ErrClosed)
		})
	}
}

func TestFramesWaitWhileRepliesAreUnread(t *testing.T) {
	w := pair(t, frame.Lines(buffer.LF, frame.Config{}))
	reply := streamtest.Noise(100 << 10)
	w.onFrame = func(s *stream.Stream, _ []byte) { s.Write(reply) }
	w.peer.Pause(stream.Reading)
	requests := slices.Repeat([]string{"more"}, 20)
	w.send(requests...)
	w.holds(requests[:3]...) // the third reply passes the write high mark
	w.peer.Resume(stream.Reading)
	w.peer.AwaitBytes(slices.Repeat(reply, len(requests)))
}

func TestANewHandlerGetsTheRest(t *testing.T) {
	w := pair(t, frame.Lines(buffer.LF, frame.Config{}))
	w.onFrame = func(s *stream.Stream, _ []byte) {
		s.Input().Discard(len("padding"))
		w.reader.Change(func(h *stream.Handler) {
			h.Data = frame.Varint(frame.Config{}).Data(func(_ *stream.Stream, p []byte) { w.frames = append(w.frames, string(p)) })
		})
	}
	w.peer.WriteString("upgrade\npadding\x03a\nb\x01\n")
	w.holds("upgrade", "a\nb", "\n")
}

func TestAnUnfinishedFrameCanBeDiscarded(t *testing.T) {
	for _, name := range []string{"CRLF", "aab"} {
		w := pair(t, named(name).new(frame.Config{}))
		w.peer.WriteString("noise on the line")
		w.holds()
		w.reader.Input().Discard(len("noise on the "))
		w.send("", "and more than was discarded")
		w.holds("line", "and more than was discarded")
	}
}

func TestRepliesAndAReasonPrecedeTheClose(t *testing.T) {
	var reasons []error
	w := connect(newRig(t), streamtest.TCP, stream.Config{}, frame.Lines(buffer.LF, frame.Config{
		MaxSize: 5,
		OnError: func(s *stream.Stream, err error) {
			reasons = append(reasons, err)
			fmt.Fprint(s, err)
		},
	}))
	w.onFrame = func(s *stream.Stream, p []byte) { assert.OK(t, w.framer.Write(s, p)) }
	w.peer.WriteString("short\nlonger\nlate\n")
	w.reader.AwaitClosed(frame.ErrTooLong)
	w.peer.AwaitText("short\nframe: too long: the limit is 5 bytes")
	if len(reasons) != 1 {
		t.Errorf("OnError was told %v", reasons)
	}
}

func TestTheDefaultLimitIs16MiB(t *testing.T) {
	if testing.Short() {
		t.Skip("it searches megabytes, which is slow under emulation")
	}
	full := strings.Repeat("x", 16<<20)
	for name, over := range map[string]string{"LFOrCRLF": full + "x", ";": full + "x", "Varint": "\x81\x80\x80\x08"} {
		w := pair(t, named(name).new(frame.Config{}))
		fails(t, w.framer.Write(w.peer.Stream, []byte(full+"x")), frame.ErrTooLong)
		w.send(full)
		w.peer.WriteString(over)
		w.reader.AwaitClosed(frame.ErrTooLong)
		w.holds(full)
	}
}

func TestWriteRefusesWhatThePrefixCannotHold(t *testing.T) {
	w := pair(t, frame.BigEndian(1, frame.Config{}))
	fails(t, w.framer.Write(w.peer.Stream, make([]byte, 256)), frame.ErrTooLong)
	w.send(strings.Repeat("x", 255))
	w.holds(strings.Repeat("x", 255))
}

func TestAFrameThatTheStreamCannotHoldFailsInsteadOfStalling(t *testing.T) {
	for name, config := range map[string]stream.Config{"ReadHigh": {ReadHigh: 50}, "MaxInput": {MaxInput: 50, MaxRead: 10}} {
		forEachFormat(t, func(t *testing.T, f format) {
			w := connect(newRig(t), streamtest.Pair, config, f.new(frame.Config{}))
			fits := strings.Repeat("x", 40)
			w.send(fits, fits, fits+fits)
			w.reader.AwaitClosed(frame.ErrTooLong)
			if w.holds(fits, fits); !strings.Contains(w.reader.Err.Error(), name) {
				t.Errorf("%q does not name %s", w.reader.Err, name)
			}
		})
	}
}

func TestTheLargestLimitDoesNotOverflow(t *testing.T) {
	for _, prefix := range []uint64{math.MaxInt, math.MaxInt / 2, math.MaxUint64} {
		w := pair(t, frame.BigEndian(8, frame.Config{MaxSize: math.MaxInt}))
		w.peer.Write(binary.BigEndian.AppendUint64(nil, prefix))
		w.reader.AwaitClosed(frame.ErrTooLong)
	}
}

func TestAHandlerMayConsumeBetweenAnyTwoFrames(t *testing.T) {
	for name, data := range map[string]func(func(*stream.Stream, []byte)) dataFunc{
		"Lines": frame.Lines(buffer.LF, frame.Config{}).Data,
		"Split": splitting(bufio.ScanLines, frame.Config{}),
	} {
		t.Run(name, func(t *testing.T) {
			w := connectWith(newRig(t), streamtest.TCP, stream.Config{}, data)
			w.onFrame = func(s *stream.Stream, p []byte) {
				if string(p) == "body" {
					s.Input().Discard(len("x\ny"))
				}
			}
			w.peer.WriteString("a\nb\nbody\nx\nybody\nx\nyc\nd\n")
			w.holds("a", "b", "body", "body", "c", "d")
		})
	}
}

func TestMistakesPanicNamingTheCall(t *testing.T) {
	for call, mistake := range map[string]func(){
		"Lines":        func() { frame.Lines(99, frame.Config{}) },
		"Delimited":    func() { frame.Delimited("", frame.Config{}) },
		"BigEndian":    func() { frame.BigEndian(0, frame.Config{}) },
		"LittleEndian": func() { frame.LittleEndian(9, frame.Config{}) },
		"Varint":       func() { frame.Varint(frame.Config{MaxSize: -1}) },
		"Split":        func() { frame.Split(nil, frame.Config{}, func(*stream.Stream, []byte) {}) },
		"Framer.Data":  func() { frame.Varint(frame.Config{}).Data(nil) },
	} {
		t.Run(call, func(t *testing.T) {
			defer func() {
				if said := fmt.Sprint(recover()); !strings.HasPrefix(said, "frame: "+call+": ") {
					t.Errorf("the panic is %q", said)
				}
			}()
			mistake()
		})
	}
}
