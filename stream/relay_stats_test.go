package stream_test

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/internal/testing/wine"
	"example.com/eddy/stream"
)

// An observed relay records the calls of Done.
type observed struct {
	*stream.ActiveRelay
	rig  *streamtest.Rig
	done []stream.RelayStats
}

func observe(r *streamtest.Rig, a, b *stream.Stream, config stream.RelayConfig) *observed {
	o := &observed{rig: r}
	config.Done = func(stats stream.RelayStats) { o.done = append(o.done, stats) }
	o.ActiveRelay = stream.StartRelay(a, b, config)
	return o
}

func (o *observed) await() stream.RelayStats {
	o.rig.T.Helper()
	o.rig.Until("the relay to end", func() bool { return len(o.done) > 0 })
	assert.Equal(o.rig.T, "the calls of Done", len(o.done), 1)
	return o.done[0]
}

var oneWay = stream.RelayConfig{OneWay: true}

func TestRelayCountsTheBytesEachWay(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		r := newFastRig(t, eddy.Config{})
		from, near := r.Connect(kind, stream.Config{})
		beyond, to := r.Connect(kind, stream.Config{})
		relay := observe(r, near.Stream, beyond.Stream, stream.RelayConfig{})
		from.Write(streamtest.Noise(3 << 20)) // enough to be spliced
		to.AwaitBytes(streamtest.Noise(3 << 20))
		assert.Equal(t, "the stats so far", relay.Stats(), stream.RelayStats{AToB: 3 << 20})
		to.WriteString("thanks")
		to.CloseWrite()
		from.CloseWrite()
		assert.Equal(t, "the last stats", relay.await(), stream.RelayStats{AToB: 3 << 20, BToA: 6})
	})
}

func TestRelayNamesTheSideThatFailed(t *testing.T) {
	for _, side := range []int{0, 1} {
		for _, timeout := range []bool{false, true} {
			r, _ := newVirtualRig(t)
			from, near := r.Connect(streamtest.Pair, stream.Config{})
			beyond, to := r.Connect(streamtest.Pair, stream.Config{})
			relay := observe(r, near.Stream, beyond.Stream, stream.RelayConfig{})
			failing := []*streamtest.End{near, beyond}[side]
			if timeout {
				failing.SetTimeouts(stream.Timeouts{Read: time.Second})
			} else {
				[]*streamtest.End{from, to}[side].Abort(nil)
			}
			stats := relay.await()
			assert.Equal(t, "blaming the right side", stats.Failed == failing.Stream, true)
			assert.Equal(t, "having an error", stats.Err != nil, true)
			assert.Equal(t, "timing out", errors.Is(stats.Err, os.ErrDeadlineExceeded), timeout)
		}
	}
}

func TestRelayKeepsClosedAndShutdownOnlyIfAsked(t *testing.T) {
	for _, c := range []struct {
		keep, late bool // late: the shutdown comes before the relay
		want       string
	}{{false, false, "done "}, {true, false, "shutdown closed done "}, {true, true, "shutdown closed done "}} {
		r, events := newRig(t), ""
		srv, client, _ := serveOne(r, stream.ServerConfig{})
		upstream, far := r.Connect(streamtest.Pair, stream.Config{})
		client.SetHandler(&stream.Handler{
			Shutdown: func(*stream.Stream) { events += "shutdown " },
			Closed:   func(*stream.Stream, error) { events += "closed " },
		})
		if c.late {
			srv.BeginShutdown(time.Hour, nil)
			r.Settle()
		}
		stream.StartRelay(client.Stream, upstream.Stream, stream.RelayConfig{KeepCallbacks: c.keep, Done: func(stream.RelayStats) { events += "done " }})
		srv.BeginShutdown(time.Hour, nil)
		r.Settle()
		far.Abort(nil)
		assert.OK(t, r.Run(t.Context()))
		assert.Equal(t, "the events", events, c.want)
	}
}

func TestOneWayRelayLeavesTheOtherDirectionToTheProgram(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		r := newFastRig(t, eddy.Config{})
		from, near := r.Connect(kind, stream.Config{})
		beyond, to := r.Connect(kind, stream.Config{})
		beyond.Change(func(h *stream.Handler) { h.EOF = nil }) // its default close has to wait
		relay := observe(r, near.Stream, beyond.Stream, oneWay)
		to.WriteString("for the program")
		to.CloseWrite()
		beyond.AwaitText("for the program")
		r.Settle()

		from.Produce(streamtest.Noise(4<<20), from.CloseWrite)
		to.AwaitBytes(streamtest.Noise(4 << 20))
		assert.Equal(t, "the stats", relay.await(), stream.RelayStats{AToB: 4 << 20})
		beyond.AwaitClosed(nil)
		from.AwaitClosed(nil)
		assert.Equal(t, "what came back", string(from.Got), "")
	})
}

func TestOneWayRelayPassesOnAFailureOfEitherStream(t *testing.T) {
	for side := range 2 {
		r := newRig(t)
		from, near := r.Connect(streamtest.Pair, stream.Config{})
		beyond, to := r.Connect(streamtest.Pair, stream.Config{})
		relay := observe(r, near.Stream, beyond.Stream, oneWay)
		ends := []*streamtest.End{from, to}
		ends[side].Abort(nil)
		assert.Equal(t, "blaming the right side", relay.await().Failed == []*stream.Stream{near.Stream, beyond.Stream}[side], true)
		ends[1-side].Await("closed")
		assert.Equal(t, "the events of the other peer", ends[1-side].Events(), "closed")
	}
}

// A socket feeds one pipe and is fed by another, as under inetd.
func TestTwoOneWayRelaysShareAStream(t *testing.T) {
	for _, stopsReading := range []bool{false, true} {
		r := newFastRig(t, eddy.Config{})
		client, socket := r.Connect(streamtest.TCP, stream.Config{})
		input, programIn := r.Connect(streamtest.Pair, stream.Config{})
		output, programOut := r.Connect(streamtest.Pair, stream.Config{})
		input.SetHandler(nil)
		up, down := observe(r, socket.Stream, input.Stream, oneWay), observe(r, output.Stream, socket.Stream, oneWay)
		assert.Panics(t, "in a relay already", func() { stream.StartRelay(socket.Stream, programIn.Stream, oneWay) })

		client.WriteString("request")
		programIn.AwaitText("request")
		if stopsReading {
			programIn.Abort(nil)
			client.Write(streamtest.Noise(1 << 20))
		} else {
			client.CloseWrite()
			programIn.Await("eof")
			programIn.Close()
		}
		r.Settle()
		programOut.Produce(streamtest.Noise(2<<20), programOut.CloseWrite)
		client.AwaitBytes(streamtest.Noise(2 << 20))
		client.Await("eof")
		client.Close()
		assert.Equal(t, "the stats downwards", down.await(), stream.RelayStats{AToB: 2 << 20})
		assert.Equal(t, "failing upwards", up.await().Failed == input.Stream, stopsReading)
	}
}

func TestClientThatResetsCancelsTheDial(t *testing.T) {
	if wine.Running {
		t.Skip("Wine shows a reset as an end of file")
	}
	for _, sent := range []int{0, 5, 400 << 10} {
		r := newRig(t)
		client, near := r.Connect(streamtest.TCP, stream.Config{})
		upstream := assert.Must(stream.Dial(t.Context(), r.Loop, "tcp", "silent.test:80", stream.DialConfig{Resolver: silentResolver(), Timeout: time.Hour}))
		relay := observe(r, near.Stream, upstream, stream.RelayConfig{})
		client.Write(streamtest.Noise(sent))
		r.Until("the bytes", func() bool { return relay.Stats().AToB >= uint64(min(sent, 256<<10)) })
		client.Abort(nil)
		stats := relay.await()
		assert.Equal(t, "blaming the client", stats.Failed == near.Stream, true)
		assert.Equal(t, "looking like a failed dial", errors.As(stats.Err, new(*net.OpError)), false)
	}
}

// silentResolver answers no query until its lookup is cancelled.
func silentResolver() *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}}
}

func TestOneWayRelayPutsNoLimitOnAReaderThatMayPause(t *testing.T) {
	r := newStillRig(t, streamtest.Pair)
	from, near := r.connect(stream.Config{})
	out, in, err := stream.Pipe(r.Loop, stream.Config{})
	assert.OK(t, err)
	near.SetTimeouts(stream.Timeouts{Read: time.Second})
	relay := observe(r.Rig, near.Stream, in, oneWay)
	from.WriteString("the end")
	from.CloseWrite()
	for range 10 {
		r.pass(time.Hour)
	}
	r.Watch(out).AwaitText("the end")
	assert.OK(t, relay.await().Err)
}

func TestOneWayRelayOfNothingStillDials(t *testing.T) {
	r := newRig(t)
	source, writer, err := stream.Pipe(r.Loop, stream.Config{})
	assert.OK(t, err)
	writer.Close()
	r.Settle()
	upstream := assert.Must(stream.Dial(t.Context(), r.Loop, "tcp", deadAddress(r).String(), stream.DialConfig{}))
	assert.ErrorIs(t, observe(r, source, upstream, oneWay).await().Err, syscall.ECONNREFUSED)
}

func TestShutdownIsTheFaultOfNeitherSide(t *testing.T) {
	r := newRig(t)
	srv, client, _ := serveOne(r, stream.ServerConfig{})
	upstream, _ := r.Connect(streamtest.Pair, stream.Config{})
	relay := observe(r, client.Stream, upstream.Stream, stream.RelayConfig{KeepCallbacks: true})
	client.OnClosed = func() { assert.ErrorIs(t, relay.Stats().Err, stream.ErrShutdown) }
	upstream.OnClosed = client.OnClosed
	srv.BeginShutdown(0, nil)
	assert.Equal(t, "shutting down at once", upstream.ShuttingDown(), true)
	assert.Equal(t, "blaming a side", relay.await().Failed != nil, false)
}
