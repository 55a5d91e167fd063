package stream_test

import (
	"errors"
	"net"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

type (
	visits int
	name   string
)

func TestStreamHasOneValueOfEachType(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		a, b := newRig(t).Connect(kind, stream.Config{})
		first, second, who := new(visits), new(visits), new(name)
		stream.SetValue(a.Stream, first)
		stream.SetValue(a.Stream, who)
		assert.Equal(t, "the value", stream.Value[visits](a.Stream), first)
		assert.Equal(t, "the peer's value", stream.Value[visits](b.Stream), nil)
		stream.SetValue(a.Stream, second)
		a.Abort(nil)
		a.Await("closed")
		assert.Equal(t, "the replaced value", stream.Value[visits](a.Stream), second)
		assert.Equal(t, "the other type's value", stream.Value[name](a.Stream), who)
		assert.Equal(t, "the allocations", testing.AllocsPerRun(10, func() { stream.Value[name](a.Stream) }), 0)
	})
}

func TestNilValueRemovesOnlyItsOwnType(t *testing.T) {
	lower, _ := streamtest.Pair.Connect(t, newRig(t).Loop, stream.Config{})
	upper := assert.Must(stream.Stack(lower, transparent()))
	low, who := new(visits), new(name)
	stream.SetValue(lower, low)
	stream.SetValue(upper, new(visits))
	stream.SetValue[visits](upper, nil)
	stream.SetValue(upper, who)
	assert.Equal(t, "the value, now from below", stream.Value[visits](upper), low)
	assert.Equal(t, "the value that was set next", stream.Value[name](upper), who)
}

func TestLayersSeeEachOthersValues(t *testing.T) {
	lower, _ := streamtest.Pair.Connect(t, newRig(t).Loop, stream.Config{})
	middle := assert.Must(stream.Stack(lower, transparent()))
	upper := assert.Must(stream.Stack(middle, transparent()))
	low, high, who := new(visits), new(visits), new(name)
	stream.SetValue(lower, low)
	stream.SetValue(upper, high)
	stream.SetValue(upper, who)
	assert.Equal(t, "the value between two", stream.Value[visits](middle), low)
	assert.Equal(t, "the top's own value", stream.Value[visits](upper), high)
	assert.Equal(t, "the value from above", stream.Value[name](lower), who)
}

func TestRemoteAddrIsReplacedInEveryLayer(t *testing.T) {
	lower, _ := streamtest.TCP.Connect(t, newRig(t).Loop, stream.Config{})
	upper := assert.Must(stream.Stack(lower, transparent()))
	own, client := lower.RemoteAddr().String(), &net.UnixAddr{Name: "client", Net: "unix"}
	upper.SetRemoteAddr(client)
	assert.Equal[net.Addr](t, "the lower address", lower.RemoteAddr(), client)
	assert.Equal[net.Addr](t, "the upper address", upper.RemoteAddr(), client)
	lower.SetRemoteAddr(nil)
	assert.Equal(t, "the restored address", upper.RemoteAddr().String(), own)
}

func TestErrSaysWhyAStreamEnded(t *testing.T) {
	onEveryKind(t, func(t *testing.T, kind streamtest.Kind) {
		r := newRig(t)
		a, b := r.Connect(kind, stream.Config{})
		a.CloseWrite()
		b.Await("eof")
		assert.Equal(t, "the error of a half-closed stream", errors.Join(a.Stream.Err(), b.Stream.Err()), nil)
		b.Close()
		assert.ErrorIs(t, b.Stream.Err(), net.ErrClosed)
		b.AwaitClosed(nil)
		assert.ErrorIs(t, b.Stream.Err(), net.ErrClosed)

		cause := errors.New("enough")
		c, _ := r.Connect(kind, stream.Config{})
		c.WriteString("lost")
		c.Abort(cause)
		c.AwaitClosed(cause)
		assert.ErrorIs(t, c.Stream.Err(), cause)
		assert.Equal(t, "the unsent bytes", streamtest.Unsent(c.Stream.Err()), 4)
	})
}
