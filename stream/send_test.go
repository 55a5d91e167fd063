package stream_test

import (
	"bytes"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func TestMessageCostsOneDispatch(t *testing.T) {
	for name, h := range map[string]*stream.Handler{
		"Forward": {Data: func(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) }},
		"Write":   {Data: func(s *stream.Stream, in stream.Input) { s.Write(bytes.Clone(in.Next(in.Len()))) }},
		"Drained": {Data: func(s *stream.Stream, in stream.Input) { s.Write(in.Next(in.Len())) }, Drained: func(*stream.Stream) {}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFastRig(t, eddy.Config{})
			a, b := r.Connect(streamtest.TCP, stream.Config{})
			messages := 0
			a.SetHandler(&stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
				messages += 2
				h.Data(s, in)
			}})
			b.SetHandler(h)
			b.SetTimeouts(stream.Timeouts{Read: time.Hour, Write: time.Hour, Idle: time.Hour})
			a.WriteString("x")
			r.Until("a first round trip", func() bool { return messages == 2 })
			before := r.Callbacks()
			r.Until("the others", func() bool { return messages == 102 })
			assert.Equal(t, "the callbacks for 100 messages", r.Callbacks()-before, 100)
		})
	}
}

// The writes alternate, so each stream's staged output has to move, until the loop's memory is full.
// There are also more streams than a batch takes.
func TestInterleavedWritesToManyStreamsKeepTheirBytesApart(t *testing.T) {
	const streams, rounds, piece = 260, 40, 50
	r := newFastRig(t, eddy.Config{})
	var near, far []*streamtest.End
	for range streams {
		a, b := streamtest.TCP.Connect(t, r.Loop, stream.Config{})
		near, far = append(near, r.Watch(a)), append(far, r.Watch(b))
	}
	for round := range rounds {
		for i, e := range near {
			e.Write(streamtest.Noise(i + (round+1)*piece)[i+round*piece:])
		}
	}
	for i, e := range far {
		e.AwaitBytes(streamtest.Noise(i + rounds*piece)[i:])
	}
}

func TestInputThatIsPassedOnSurvivesLaterReads(t *testing.T) {
	r := newFastRig(t, eddy.Config{})
	var clients []*streamtest.End
	for range 40 {
		a, b := r.Connect(streamtest.TCP, stream.Config{})
		b.SetHandler(&stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
			for in.Len() >= 100 {
				s.Write(in.Next(100))
			}
		}})
		clients = append(clients, a)
	}
	message := func(i int) []byte { return streamtest.Noise(i + 100*(1+i%2))[i:] }
	for i, a := range clients {
		a.Write(message(i))
	}
	for i, a := range clients {
		a.AwaitBytes(message(i))
	}
}
