package stream_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// inBothForms calls test from Data with the given input: where a read left it, and from a buffer.
func inBothForms(t *testing.T, text string, test func(t *testing.T, e *streamtest.End, in stream.Input)) {
	for name, kind := range map[string]streamtest.Kind{"as read": streamtest.TCP, "buffered": streamtest.Pair} {
		t.Run(name, func(t *testing.T) {
			a, b := newRig(t).Connect(kind, stream.Config{})
			b.SetReadMarks(len(text), 0)
			b.OnData = func(in stream.Input) { test(t, b, in) }
			a.WriteString(text)
			b.Await("data")
		})
	}
}

func TestInputIsReadInEveryWay(t *testing.T) {
	inBothForms(t, "one\r\n\ntwo three four", func(t *testing.T, _ *streamtest.End, in stream.Input) {
		assert.Equal(t, "Peek", string(in.Peek(3)), "one")
		assert.Equal(t, "whether too long a Peek or Next gives nil", in.Peek(21) == nil && in.Next(21) == nil, true)
		assert.Equal(t, "Index", in.Index([]byte("t"), 7), 10)
		assert.Equal(t, "Index from past the end", in.Index([]byte("t"), 99), -1)
		for _, want := range []string{"one", ""} {
			line, ok := in.Line(buffer.LFOrCRLF)
			assert.Equal(t, "whether there is a line", ok, true)
			assert.Equal(t, "the line", string(line), want)
			assert.Equal(t, "its capacity", cap(line), len(want))
		}
		_, ok := in.Line(buffer.LFOrCRLF)
		assert.Equal(t, "whether there is another", ok, false)
		assert.Equal(t, "Next", string(in.Next(3)), "two")
		assert.Equal(t, "Discard", in.Discard(1), 1)
		var kept buffer.Buffer
		assert.Equal(t, "MoveTo", in.MoveTo(&kept, 6), 6)
		assert.Equal(t, "what was moved", string(kept.Front()), "three ")
		rest, err := io.ReadAll(in)
		assert.OK(t, err)
		assert.Equal(t, "the rest", string(rest), "four")
		assert.Equal(t, "what is left", in.Len()+in.Discard(1)+in.MoveTo(&kept, 1), 0)
	})
}

func TestInputRefusesMistakes(t *testing.T) {
	inBothForms(t, "x", func(t *testing.T, e *streamtest.End, in stream.Input) {
		assert.Panics(t, "Input.Peek", func() { in.Peek(-1) })
		assert.Panics(t, "Input.Discard", func() { in.Discard(-1) })
		assert.Panics(t, "Input.Index", func() { in.Index(nil, -1) })
		assert.Panics(t, "Input.MoveTo", func() { in.MoveTo(new(buffer.Buffer), -1) })
		assert.Panics(t, "Input.Forward", func() { in.Forward(e.Stream, -1) })
		foreign, _, err := stream.Pair(newRig(t).Loop, stream.Config{})
		assert.OK(t, err)
		assert.Panics(t, "one loop", func() { in.Forward(foreign, 1) })
		assert.Equal(t, "the input", in.Len(), 1)
	})
}

func TestRefusedForwardConsumesNothing(t *testing.T) {
	inBothForms(t, "kept", func(t *testing.T, e *streamtest.End, in stream.Input) {
		e.CloseWrite()
		assert.Equal(t, "whether Forward failed", in.Forward(e.Stream, 4) != nil, true)
		assert.Equal(t, "the input", string(in.Peek(4)), "kept")
	})
}

func TestBorrowedBytesLastUntilTheCallbackReturns(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		r := newFastRig(t, eddy.Config{})
		a, b := r.Connect(kind, stream.Config{MaxRead: 3000})
		const frameSize, frames = 5000, 60
		take := func() {
			var views [][]byte
			for b.Input().Len() >= frameSize {
				views = append(views, b.Input().Next(frameSize))
			}
			var scribble buffer.Buffer // takes whatever chunks were released
			for size := 1; size < 1<<17; size *= 2 {
				scribble.Write(make([]byte, size))
			}
			scribble.Reset()
			b.Got = append(b.Got, bytes.Join(views, nil)...)
		}
		b.OnData = func(stream.Input) {
			if b.Count("data")%2 == 0 {
				take()
			} else {
				r.After(0, take)
			}
		}
		a.Write(streamtest.Noise(frames * frameSize))
		b.AwaitBytes(streamtest.Noise(frames * frameSize))
	})
}

func TestIndexAgreesWithASliceHoweverTheInputChanges(t *testing.T) {
	r := newFastRig(t, eddy.Config{})
	a, b := r.Connect(streamtest.Pair, stream.Config{})
	b.Hoard()
	random, sep := rand.New(rand.NewPCG(3, 4)), []byte("aab")
	var model []byte
	for range 20_000 {
		switch random.IntN(12) {
		case 0:
			model = model[b.Input().Discard(random.IntN(12)):]
		case 1:
			model = model[b.Input().MoveTo(new(buffer.Buffer), random.IntN(12)):]
		case 2:
			sep[random.IntN(3)] = "ab"[random.IntN(2)]
		default:
			model = append(model, "abc"[random.IntN(3)])
			a.Write(model[len(model)-1:])
			b.AwaitInput(len(model))
		}
		from := random.IntN(len(model)+1) * random.IntN(2)
		want := bytes.Index(model[from:], sep)
		if want >= 0 {
			want += from
		}
		if got := b.Input().Index(sep, from); got != want {
			t.Fatalf("found %q from %d in %q at %d, want %d", sep, from, model, got, want)
		}
	}
}

// The test breaks the rule for borrowed bytes: a separator that it plants behind the search is found
// only if those bytes are searched again.
func TestIndexThatFindsNothingLooksOnlyAtNewBytes(t *testing.T) {
	for _, from := range []int{0, 5} {
		a, b := newRig(t).Connect(streamtest.Pair, stream.Config{})
		b.Hoard()
		in, sep := b.Input(), []byte(";")
		a.WriteString("head:body")
		b.AwaitInput(9)
		assert.Equal(t, "the first search", in.Index(sep, from), -1)
		assert.Equal(t, "a search for something else", in.Index([]byte(":"), 0), 4)
		in.Peek(9)[7] = ';'
		a.WriteString(";")
		b.AwaitInput(10)
		assert.Equal(t, "the second search", in.Index(sep, from), 9)
	}
}

// All the streams read into the same memory, and more forward at once than one batch holds.
func TestForwardedBytesSurviveOtherStreamsReads(t *testing.T) {
	r := newFastRig(t, eddy.Config{})
	var clients, servers []*streamtest.End
	for range 40 {
		client, server := r.Connect(streamtest.TCP, stream.Config{})
		clients, servers = append(clients, client), append(servers, server)
	}
	for i, server := range servers {
		next := servers[(i+len(servers)-1)%len(servers)] // has had its turn
		server.OnData = func(in stream.Input) {
			if in.Forward(next.Stream, in.Len()); i%5 == 0 {
				next.Write(nil) // takes its bytes out of the batch
			}
		}
		if i%7 == 0 {
			next.Pause(stream.Writing)
		}
	}
	for _, size := range []int{10, 3000} {
		for i, client := range clients {
			client.Forget()
			client.Write(streamtest.Noise(i + size)[i:])
		}
		r.Settle()
		for i, server := range servers {
			server.Resume(stream.Writing)
			from := (i + 1) % len(servers)
			clients[i].AwaitBytes(streamtest.Noise(from + size)[from:])
		}
	}
}

func TestMovedBytesAreTheProgramsToKeep(t *testing.T) {
	r := newRig(t)
	a, b := r.Connect(streamtest.TCP, stream.Config{})
	var kept buffer.Buffer
	b.OnData = func(in stream.Input) { in.MoveTo(&kept, in.Len()) }
	a.Write(streamtest.Noise(1 << 20))
	r.Until("the bytes", func() bool { return kept.Len() == 1<<20 })
	b.WriteBuffer(&kept)
	a.AwaitBytes(streamtest.Noise(1 << 20))
}

func TestLineWithinRefusesALongLineAsSoonAsItCanTell(t *testing.T) {
	const wait, tooLong = "(wait)", "(too long)"
	for _, c := range []struct {
		end        buffer.LineEnd
		text, want string
	}{
		{buffer.LFOrCRLF, "abc\nd", "abc"}, {buffer.LFOrCRLF, "abc\r\n", "abc"}, {buffer.LFOrCRLF, "\n", ""},
		{buffer.LFOrCRLF, "abc", wait}, {buffer.LFOrCRLF, "abc\r", wait}, {buffer.CRLF, "abc\r", wait},
		{buffer.LFOrCRLF, "abcd", tooLong}, {buffer.LFOrCRLF, "abcd\n", tooLong}, {buffer.LFOrCRLF, "abc\r\r", tooLong},
		{buffer.LF, "abc\r", tooLong}, {buffer.CRLF, "abc\n", tooLong}, {buffer.NUL, "abc\x00", "abc"},
	} {
		inBothForms(t, c.text, func(t *testing.T, _ *streamtest.End, in stream.Input) {
			line, ok, err := in.LineWithin(c.end, 3)
			got := string(line)
			if !ok {
				got = map[error]string{nil: wait, stream.ErrLineTooLong: tooLong}[err]
				assert.Equal(t, "the input that is left", in.Len(), len(c.text))
			}
			assert.Equal(t, fmt.Sprintf("the line of %q", c.text), got, c.want)
		})
	}
}

func TestIndexWithinLooksNoFurtherThanItsBound(t *testing.T) {
	const text = "a--b--c"
	inBothForms(t, text, func(t *testing.T, _ *streamtest.End, in stream.Input) {
		for range 2 { // with what the first round has left remembered
			for from := range len(text) + 2 {
				for to := range len(text) + 2 {
					want, end := -1, min(to, len(text))
					if i := strings.Index(text[min(from, end):end], "--"); i >= 0 {
						want = from + i
					}
					assert.Equal(t, fmt.Sprint("the index in ", from, to), in.IndexWithin([]byte("--"), from, to), want)
				}
			}
		}
	})
}

func TestFrontShowsTheInputAPieceAtATime(t *testing.T) {
	inBothForms(t, "whole", func(t *testing.T, _ *streamtest.End, in stream.Input) {
		assert.Equal(t, "the front", string(in.Front()), "whole")
	})
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		a, b := newRig(t).Connect(kind, stream.Config{})
		assert.Equal(t, "the front of nothing", len(b.Input().Front()), 0)
		b.Hoard()
		a.Write(streamtest.Noise(1 << 20))
		b.AwaitInput(1 << 20)
		var pieces [][]byte
		for in := b.Input(); in.Len() > 0; in.Discard(len(pieces[len(pieces)-1])) {
			pieces = append(pieces, in.Front())
		}
		b.Write(make([]byte, 1<<20)) // which would take over memory that was not kept
		assert.Equal(t, "being in several pieces", len(pieces) > 1, true)
		assert.Equal(t, "having the bytes", bytes.Equal(bytes.Join(pieces, nil), streamtest.Noise(1<<20)), true)
	})
}

func TestLoopOverMessagesEndsOnceTheInputHasChangedHands(t *testing.T) {
	for name, handOver := range map[string]func(r *streamtest.Rig, s *stream.Stream) *streamtest.End{
		"SetHandler": func(r *streamtest.Rig, s *stream.Stream) *streamtest.End { return r.Watch(s) },
		"Stack": func(r *streamtest.Rig, s *stream.Stream) *streamtest.End {
			return r.Watch(assert.Must(stream.Stack(s, transparent())))
		},
		"Relay": func(r *streamtest.Rig, s *stream.Stream) *streamtest.End {
			near, far := streamtest.Pair.Connect(r.T, r.Loop, stream.Config{})
			stream.Relay(s, near, nil)
			return r.Watch(far)
		},
	} {
		for _, atEOF := range []bool{false, true} {
			t.Run(fmt.Sprint(name, atEOF), func(t *testing.T) {
				r := newRig(t)
				a, b := r.Connect(streamtest.TCP, stream.Config{})
				var next *streamtest.End
				loop := func() {
					for !b.Paused() {
						if line, ok := b.Input().Line(buffer.LF); !ok {
							return
						} else if string(line) == "switch" {
							next = handOver(r, b.Stream)
						}
					}
				}
				b.OnData = func(stream.Input) { loop() }
				if atEOF {
					b.Hoard()
					b.OnEOF = loop
				}
				a.WriteString("hello\nswitch\nnot\nyours\n")
				a.CloseWrite()
				r.Until("the switch", func() bool { return next != nil })
				next.AwaitText("not\nyours\n")
				assert.Equal(t, "being paused afterwards", next.Paused(), false)
			})
		}
	}
}
