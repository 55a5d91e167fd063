package stream_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func TestCallbacksThatAreDueTogetherRunInOrder(t *testing.T) {
	r, _ := newVirtualRig(t)
	lower, peer := r.Connect(streamtest.Pair, stream.Config{})
	peer.WriteString("in")
	peer.CloseWrite()
	e := stackOn(r, lower, stream.Filter{})
	e.Pause(stream.Writing)
	e.OnData = func(in stream.Input) {
		in.Forward(e.Stream, in.Len())
		e.Resume(stream.Writing)
	}
	e.OnEOF = e.Close
	e.AwaitClosed(nil)
	assert.Equal(t, "the events", e.Events(), "connected data drained eof closed")
}

func TestCloseLingersTwoSecondsForASilentPeer(t *testing.T) {
	r, clock := newVirtualRig(t)
	a, _ := r.Connect(streamtest.Pair, stream.Config{})
	start := clock.Elapsed()
	a.Close()
	a.AwaitClosed(nil)
	assert.Equal(t, "the wait", clock.Elapsed()-start, 2*time.Second)
}

func TestCloseGivesUpOnlyAfterTenMinutesWithoutProgress(t *testing.T) {
	r, clock := newVirtualRig(t)
	a, b := r.Connect(streamtest.Pair, stream.Config{ReadHigh: 10})
	b.Hoard()
	start := clock.Elapsed()
	for i := range time.Duration(3) {
		r.After((i+1)*599*time.Second, func() { b.Take(10) })
	}
	a.Write(streamtest.Noise(100))
	a.Close()
	a.AwaitClosed(stream.ErrCloseTimeout)
	assert.Equal(t, "the wait", (clock.Elapsed() - start).Truncate(time.Second), (3*599+600)*time.Second)
	assert.Equal(t, "the error", a.Err.Error(), stream.ErrCloseTimeout.Error()+" (60 bytes unsent)")
}

// The kernel counts the FIN among what the peer has not acknowledged.
func TestEndOfFileIsNoUnsentByte(t *testing.T) {
	if !sock.CountsUnacknowledged {
		t.Skip("this system does not tell what the peer has acknowledged")
	}
	r := newFastRig(t, eddy.Config{})
	e, _ := acceptNet(r, stream.Config{})
	fd := stream.Descriptor(e.Stream)
	unacknowledged := func() int {
		n, _ := sock.OS.Unacknowledged(fd)
		return n
	}
	for unacknowledged() < 128<<10 && e.Buffered() == 0 {
		e.Write(streamtest.Noise(32 << 10))
		r.Settle()
	}
	if e.Buffered() > 0 {
		t.Skip("this system's send buffer is too small to hold a FIN back")
	}
	e.CloseWrite()
	r.Settle()
	withFIN := unacknowledged() // which can only fall from here on
	e.Abort(nil)
	e.AwaitClosed(stream.ErrAborted)
	if e.Unsent() >= max(withFIN, 1) {
		t.Errorf("%d bytes are unsent, but the kernel held %d with the FIN", e.Unsent(), withFIN)
	}
}

func TestClosedStreamNeverTouchesItsOldDescriptor(t *testing.T) {
	r := newRig(t)
	ln := listen(r, "tcp", stream.ListenConfig{})
	var accepted []*streamtest.End
	ln.Serve(func(s *stream.Stream) { accepted = append(accepted, r.Watch(s)) })
	dialNet(t, ln.Addr())
	r.Until("the first client", func() bool { return len(accepted) == 1 })
	peer := dialNet(t, ln.Addr()) // first, so that the old number is the lowest free one
	old := accepted[0]
	misuse := func() {
		_, err := old.WriteString("stray")
		assert.ErrorIs(t, err, net.ErrClosed)
		_, _, err = old.Detach()
		assert.ErrorIs(t, err, net.ErrClosed)
		old.Resume(stream.Reading | stream.Writing)
		old.CloseWrite()
		old.Close()
		old.Abort(nil)
		assert.Equal(t, "the local address", old.LocalAddr(), nil)
	}
	old.OnClosed = misuse
	old.Abort(nil)
	r.Until("the second client", func() bool { return len(accepted) == 2 })
	misuse()
	accepted[1].WriteString("fresh")
	accepted[1].CloseWrite()
	r.Settle()
	got, err := io.ReadAll(peer)
	assert.OK(t, err)
	assert.Equal(t, "what the second client got", string(got), "fresh")
}

func TestFailedWriteDeliversTheRestOfTheInputAndThenTheError(t *testing.T) {
	for _, name := range []string{"unix", "filter on unix"} { // where a close destroys no input
		t.Run(name, func(t *testing.T) {
			r, kind := newRig(t), streamtest.Unix
			if name != "unix" {
				kind = kind.Filtered(transparent, 0)
			}
			a, b := r.Connect(kind, stream.Config{MaxRead: 100})
			b.Pause(stream.Reading)
			a.Write(streamtest.Noise(2000))
			a.Await("drained")
			a.Abort(nil)
			a.Await("closed")
			b.OnData = func(in stream.Input) {
				b.Take(in.Len())
				b.Write(streamtest.Noise(1 << 20)) // which holds up reading
			}
			b.Resume(stream.Reading)
			b.Await("closed")
			b.AwaitBytes(streamtest.Noise(2000))
			assert.Equal(t, "the events", b.Events(), "data closed")
			assert.Equal(t, "whether a write is blamed", b.Unsent() > 0 && strings.HasPrefix(b.Err.Error(), "write"), true)
		})
	}
}

func TestResetThatAWriteSwallowedIsNoEndOfFile(t *testing.T) {
	r := newRig(t)
	e, peer := acceptNet(r, stream.Config{})
	e.Pause(stream.Reading)
	assert.OK(t, peer.SetLinger(0))
	assert.OK(t, peer.Close())
	r.Settle()
	e.WriteString("x")
	e.Resume(stream.Reading)
	e.Await("closed")
	assert.Equal(t, "whether it ended cleanly", e.Count("eof") > 0 || e.Err == nil, false)
}

func TestPausedStreamSleepsThroughAHangUpAndLosesNothing(t *testing.T) {
	for _, kind := range []streamtest.Kind{streamtest.TCP, streamtest.Unix} {
		r := newRig(t)
		a, b := r.Connect(kind, stream.Config{})
		b.Pause(stream.Reading)
		b.CloseWrite()
		a.WriteString("before")
		a.Close()
		a.AwaitClosed(nil)
		r.Settle()
		assert.Equal(t, "the events", b.Events(), "")
		b.Resume(stream.Reading)
		b.AwaitClosed(nil)
		b.AwaitText("before")
	}
}

func TestClosingTheLoopSendsWhatTheKernelTakes(t *testing.T) {
	for _, filtered := range []bool{false, true} {
		r := newRig(t)
		e, peer := acceptNet(r, stream.Config{WriteHigh: 100})
		if filtered {
			e = stackOn(r, e, stream.Filter{})
			e.Await("connected")
		}
		e.Pause(stream.Reading | stream.Writing)
		_, err := peer.Write([]byte("unread"))
		assert.OK(t, err)
		r.Settle()
		e.Write(streamtest.Noise(5000))
		assert.OK(t, r.Close())
		assert.Equal(t, "the error", e.Err, eddy.ErrClosed)
		got, err := io.ReadAll(peer)
		assert.OK(t, err)
		assert.Equal(t, "whether the peer got everything", bytes.Equal(got, streamtest.Noise(5000)), true)
	}
}

func TestClosingTheLoopResetsAPeerThatWouldGetOnlyAPart(t *testing.T) {
	if streamtest.TCP.NoReset {
		t.Skip("this system hides resets")
	}
	r := newRig(t)
	e, peer := acceptNet(r, stream.Config{})
	e.Write(streamtest.Noise(streamtest.Flood))
	assert.OK(t, r.Close())
	got, err := io.ReadAll(peer)
	assert.Equal(t, "whether the peer saw a clean end", err == nil, false)
	assert.Equal(t, "whether a loss is reported", e.Unsent() > 0, true)
	if sock.CountsUnacknowledged {
		assert.Equal(t, "whether every byte is accounted for", len(got)+e.Unsent() >= streamtest.Flood, true)
	}
}

func TestClosingTheLoopResetsAPeerThatIsOwedMore(t *testing.T) {
	if streamtest.TCP.NoReset {
		t.Skip("this system hides resets")
	}
	for name, owe := range map[string]func(*streamtest.Rig, *stream.Stream){
		"by a relay": func(r *streamtest.Rig, s *stream.Stream) {
			upstream, _ := acceptNet(r, stream.Config{})
			stream.Relay(s, upstream.Stream, nil)
		},
		"by a job": func(r *streamtest.Rig, s *stream.Stream) {
			pool, err := eddy.NewPool(eddy.PoolConfig{})
			assert.OK(r.T, err)
			endless := func(ctx context.Context) (int, error) {
				<-ctx.Done()
				return 0, nil
			}
			stream.Offload(s, pool, endless, func(int, error) {})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			e, peer := acceptNet(r, stream.Config{})
			owe(r, e.Stream)
			r.Settle()
			assert.OK(t, r.Close())
			_, err := io.ReadAll(peer)
			assert.Equal(t, "whether the peer saw a clean end", err == nil, false)
		})
	}
}

func TestPanicInOneClosedCallbackSparesTheOthers(t *testing.T) {
	r := newRig(t)
	a, b := r.Connect(streamtest.TCP, stream.Config{})
	a.OnClosed = func() { panic("in Closed") }
	b.OnClosed = a.OnClosed
	assert.Panics(t, "in Closed", func() { _ = r.Close() })
	assert.Equal(t, "the events", a.Events()+" "+b.Events(), "closed closed")
}
