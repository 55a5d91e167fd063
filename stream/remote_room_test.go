package stream_test

import (
	"bytes"
	"context"
	"net"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func TestTryWriteRefusesWithoutEndingTheStream(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		r := newRig(t)
		a, b := r.Connect(kind, stream.Config{WriteHigh: 10})
		a.Pause(stream.Writing)
		remote := a.Remote()
		assert.Must(remote.TryWrite([]byte("more than ten")))
		for _, where := range []string{"on the way", "in the stream"} {
			n, err := remote.TryWrite([]byte("refused"))
			assert.ErrorIs(t, err, stream.ErrOutputFull)
			assert.Equal(t, "the bytes taken", n, 0)
			assert.Equal(t, "the backlog "+where, remote.Buffered(), 13)
			r.Settle()
		}
		a.Resume(stream.Writing)
		b.AwaitText("more than ten")
		assert.Equal(t, "the backlog once sent", remote.Buffered(), 0)
		assert.Must(remote.TryWrite([]byte("!")))
		b.AwaitText("more than ten!")

		a.WriteString("dropped")
		a.Abort(nil)
		a.Await("closed")
		assert.Equal(t, "the backlog once closed", remote.Buffered(), 0)
		_, err := remote.TryWrite([]byte("late"))
		assert.ErrorIs(t, err, net.ErrClosed)
	})
}

func TestWriteContextKeepsToThePeersPace(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		const high, piece = 20_000, 30_000
		a, b := newFastRig(t, eddy.Config{}).Connect(kind, stream.Config{WriteHigh: high, MaxOutput: 4 * piece})
		remote, want := a.Remote(), streamtest.Noise(100*piece)
		go func() {
			defer remote.Close()
			for rest := bytes.NewBuffer(want); rest.Len() > 0; {
				if _, err := remote.WriteContext(t.Context(), rest.Next(piece)); err != nil {
					t.Error(err)
					return
				}
			}
		}()
		b.AwaitBytes(want)
		b.Await("eof")
	})
}

func TestWriteContextStopsWaiting(t *testing.T) {
	for _, want := range []error{context.Canceled, net.ErrClosed} {
		t.Run(want.Error(), func(t *testing.T) {
			r := newRig(t)
			a, _ := r.Connect(streamtest.Pair, stream.Config{WriteHigh: 1})
			a.Pause(stream.Writing)
			a.WriteString("full")
			remote, result := a.Remote(), make(chan error)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go func() {
				_, err := remote.WriteContext(ctx, []byte("never"))
				result <- err
			}()
			assert.Eventually(t, "the writer to wait", a.IsCopying)
			if want == net.ErrClosed { //nolint:errorlint // it is the sentinel itself
				a.Abort(nil)
			} else {
				cancel()
				defer func() {
					assert.Equal(t, "the backlog", remote.Buffered(), 4)
					assert.OK(t, a.Stream.Err())
				}()
			}
			assert.ErrorIs(t, <-result, want)
			r.Settle()
		})
	}
}
