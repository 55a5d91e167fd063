package stream_test

import (
	"os"
	"strings"
	"testing"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func TestPairKeepsWhatCannotCrossInTheSender(t *testing.T) {
	r, _ := newVirtualRig(t)
	a, b := r.Connect(streamtest.Pair, stream.Config{ReadHigh: 10})
	b.Hoard()
	b.Pause(stream.Reading)
	a.Write(streamtest.Noise(100))
	r.Settle()
	assert.Equal(t, "the output while the receiver is paused", a.Buffered(), 100)
	b.Resume(stream.Reading)
	r.Settle()
	assert.Equal(t, "the output at the receiver's high mark", a.Buffered(), 90)
	assert.Equal(t, "the input", b.Input().Len(), 10)
}

func TestPairDeliversBytesPastTheHighMarkBeforeEndOfFile(t *testing.T) {
	for _, end := range []func(*stream.Stream){(*stream.Stream).CloseWrite, (*stream.Stream).Close} {
		r, _ := newVirtualRig(t)
		a, b := r.Connect(streamtest.Pair, stream.Config{ReadHigh: 10})
		b.Hoard()
		a.Write(streamtest.Noise(100))
		end(a.Stream)
		r.Settle()
		assert.Equal(t, "the events", b.Events(), "data")
		b.OnData = nil
		b.Take(1)
		b.Await("eof")
		b.AwaitBytes(streamtest.Noise(100))
	}
}

func TestPairHasNoAddresses(t *testing.T) {
	a, _ := newRig(t).Connect(streamtest.Pair, stream.Config{})
	assert.Equal(t, "the local address", a.LocalAddr(), nil)
	assert.Equal(t, "the remote address", a.RemoteAddr(), nil)
}

func TestPairCountsWhatItsClosingLoopCannotDeliver(t *testing.T) {
	r := newRig(t)
	a, b := r.Connect(streamtest.Pair, stream.Config{})
	a.WriteString("late")
	b.WriteString("later")
	assert.OK(t, r.Close())
	assert.Equal(t, "the unsent bytes", a.Unsent()+b.Unsent(), len("late"+"later"))
	_, _, err := stream.Pair(r.Loop, stream.Config{})
	assert.ErrorIs(t, err, eddy.ErrClosed)
}

func TestPairMovesSmallPiecesAroundAFileRangeTogether(t *testing.T) {
	r := newRig(t)
	a, b := r.Connect(streamtest.Pair, stream.Config{})
	f := assert.Must(os.Open("pair_test.go"))
	defer f.Close()
	var out buffer.Buffer
	for range 50 {
		out.WriteString("<")
		assert.OK(t, out.AppendFile(buffer.NewFileRange(f, 0, 1, nil)))
	}
	a.WriteBuffer(&out)
	b.AwaitText(strings.Repeat("<p", 50))
	assert.Equal(t, "the Data callbacks", b.Count("data"), 1)
}
