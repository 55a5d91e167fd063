package streamtest

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
)

var flowTests = []func(*testing.T, fixture){
	everyWayToWriteKeepsTheOrder,
	echoReturnsEveryByte,
	callbacksWaitForTheLoop,
	dataWaitsForTheLowMark,
	leftoversWaitForMoreBytes,
	highMarkHoldsUpTheSender,
	lowMarkRaisesTheHighMark,
	drainedWaitsForTheLowMark,
	pauseHoldsUpTheSender,
	pausedOutputWaits,
	resumeOffersWhatIsBuffered,
	resumeLiftsNoOtherPause,
	newHandlerGetsWhatIsBuffered,
	peerThatNeverListensIsHeldUp,
	bulkSendersThatAcknowledgeBothFinish,
	largeMessageArrivesWhole,
	hoardedInputEndsTheStream,
	hoardedOutputEndsTheStream,
}

func everyWayToWriteKeepsTheOrder(t *testing.T, x fixture) {
	near, far := x.kind.Connect(t, x.Loop, stream.Config{}) // perhaps not connected yet
	a, b := x.Watch(near), x.Watch(far)
	want, random := Noise(1<<20), rand.New(rand.NewPCG(1, 2))
	for rest := want; len(rest) > 0; {
		p := rest[:min(len(rest), random.IntN(1<<random.IntN(17)))]
		rest = rest[len(p):]
		var held buffer.Buffer
		switch held.AppendRef(p, nil); random.IntN(4) {
		case 0:
			a.Write(p)
		case 1:
			a.WriteString(string(p))
		case 2:
			a.WriteBuffer(&held)
		case 3:
			a.WriteShared(&held)
		}
		if random.IntN(8) == 0 {
			assert.OK(t, x.RunNoWait())
		}
	}
	b.AwaitBytes(want)
}

func echoReturnsEveryByte(_ *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	b.Echo()
	b.Change(func(h *stream.Handler) { h.EOF = nil })
	a.Write(Noise(2 << 20))
	a.CloseWrite()
	a.AwaitClosed(nil)
	a.AwaitBytes(Noise(2 << 20))
	b.AwaitClosed(nil)
}

func callbacksWaitForTheLoop(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	a.WriteString("x")
	a.Flush()
	b.Pause(stream.Reading)
	b.Resume(stream.Reading)
	a.CloseWrite()
	a.Close()
	b.Abort(nil)
	assert.MustEqual(t, "the events", a.Events()+b.Events(), "")
	a.Await("closed")
	b.Await("closed")
}

func dataWaitsForTheLowMark(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	b.SetReadMarks(4, 0)
	a.WriteString("abc")
	b.AwaitInput(3)
	x.Settle()
	assert.MustEqual(t, "the events", b.Events(), "")
	a.WriteString("d")
	b.AwaitText("abcd")

	a.WriteString("e")
	b.AwaitInput(1)
	b.SetReadMarks(0, 0)
	b.AwaitText("abcde")
}

func leftoversWaitForMoreBytes(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	b.OnData = func(stream.Input) { b.Take(1) }
	a.WriteString("abc")
	b.AwaitText("a")
	b.WriteString("other activity")
	a.AwaitText("other activity")
	x.Settle()
	assert.MustEqual(t, "the calls of Data", b.Count("data"), 1)
	b.OnData = nil
	a.WriteString("d")
	b.AwaitText("abcd")
}

func highMarkHoldsUpTheSender(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	b.SetReadMarks(0, 1000)
	b.Hoard()
	left := a.Produce(Noise(Flood), nil)
	fillsTo := func(mark int) {
		t.Helper()
		b.AwaitInput(mark)
		x.Settle()
		between(t, "the input", b.Input().Len(), mark, mark+x.kind.Overshoot)
		between(t, "what the sender has left", *left, 1, Flood)
	}
	fillsTo(1000)
	b.Take(b.Input().Len() - 1)
	fillsTo(1000)
	b.SetReadMarks(0, 100_000)
	fillsTo(100_000)
	b.OnData = nil
	b.Take(Flood)
	b.AwaitBytes(Noise(Flood))
}

func lowMarkRaisesTheHighMark(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	b.SetReadMarks(100, 10)
	assert.MustEqual(t, "ReadHigh", b.Config().ReadHigh, 100)
	assert.MustEqual(t, "the other stream's ReadHigh", a.Config().ReadHigh, 0)
	a.Write(Noise(100))
	b.AwaitBytes(Noise(100))
}

func drainedWaitsForTheLowMark(t *testing.T, x fixture) {
	for _, low := range []int{0, 100_000} {
		a, b := x.connect(stream.Config{WriteLow: low, MaxWrite: 30_000})
		b.Pause(stream.Reading)
		a.Pause(stream.Writing)
		a.OnDrained = func() { between(t, "the output at Drained", a.Buffered(), 0, low) }
		a.Write(Noise(256 << 10))
		assert.MustEqual(t, "Full at the high mark", a.Full(), false)
		a.Write(Noise(1 << 20)[256<<10:])
		assert.MustEqual(t, "Full above it", a.Full(), true)
		a.Resume(stream.Writing)
		x.Settle()
		b.Resume(stream.Reading)
		b.AwaitBytes(Noise(1 << 20))
		a.Await("drained")
		assert.MustEqual(t, "Full at the end", a.Full(), false)
	}
}

func pauseHoldsUpTheSender(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	b.OnData = func(in stream.Input) {
		b.Take(in.Len())
		b.Pause(stream.Reading)
	}
	left := a.Produce(Noise(Flood), nil)
	b.Await("data")
	x.Settle()
	assert.MustEqual(t, "the calls of Data", b.Count("data"), 1)
	between(t, "what the sender has left", *left, 1, Flood)
	b.WriteString("still writing")
	a.AwaitText("still writing")
	b.OnData = nil
	b.Resume(stream.Reading)
	b.AwaitBytes(Noise(Flood))
}

func pausedOutputWaits(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	a.Pause(stream.Writing)
	a.WriteString("held")
	a.CloseWrite()
	b.WriteString("still reading")
	a.AwaitText("still reading")
	x.Settle()
	assert.MustEqual(t, "the peer's events", b.Events(), "drained")
	assert.MustEqual(t, "the output", a.Buffered(), 4)
	a.Resume(stream.Writing)
	b.Await("eof")
	b.AwaitText("held")
}

func resumeOffersWhatIsBuffered(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	b.OnData = func(stream.Input) {
		b.Take(1)
		b.Pause(stream.Reading)
	}
	a.WriteString("abc")
	a.CloseWrite()
	for _, want := range []string{"a", "ab", "abc"} {
		b.AwaitText(want)
		x.Settle()
		assert.MustEqual(t, "the events", b.Events(), "data")
		b.Resume(stream.Reading)
	}
	b.Await("eof")
}

func resumeLiftsNoOtherPause(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	b.SetReadMarks(0, 10)
	b.Hoard()
	a.Write(Noise(100_000))
	b.AwaitInput(10)
	held := b.Input().Len()
	b.Pause(stream.Reading)
	b.Resume(stream.Reading)
	x.Settle()
	assert.MustEqual(t, "the input at the high mark", b.Input().Len(), held)

	b.Pause(stream.Reading)
	b.Take(held)
	b.SetReadMarks(0, 0)
	x.Settle()
	assert.MustEqual(t, "the input while paused", b.Input().Len(), 0)
	b.OnData = nil
	b.Resume(stream.Reading)
	b.AwaitBytes(Noise(100_000))
}

func newHandlerGetsWhatIsBuffered(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	var next *End
	b.OnData = func(in stream.Input) {
		if _, ok := in.Line(buffer.LF); ok {
			next = x.Watch(b.Stream)
		}
	}
	a.WriteString("upgrade\nrest")
	x.Until("the upgrade", func() bool { return next != nil })
	next.AwaitText("rest")

	b.SetHandler(nil)
	a.WriteString(" and more")
	x.Settle()
	assert.MustEqual(t, "the input with no handler", b.Input().Len(), 0)
	x.Watch(b.Stream).AwaitText(" and more")
}

func peerThatNeverListensIsHeldUp(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{})
	a.Pause(stream.Reading)
	reply := Noise(64 << 10)
	b.OnData = func(in stream.Input) {
		for !b.Paused() && in.Discard(1) == 1 {
			b.Write(reply)
		}
	}
	a.Write(make([]byte, Flood/len(reply)))
	x.Until("the replies to pile up", b.Paused)
	x.Settle()
	between(t, "the output", b.Buffered(), 1, 1<<20)
	a.Resume(stream.Reading)
	a.AwaitBytes(bytes.Repeat(reply, Flood/len(reply)))
}

func bulkSendersThatAcknowledgeBothFinish(_ *testing.T, x fixture) {
	const bulk, acknowledgement, size = 0, 1, 50 << 20
	a, b := x.connect(stream.Config{})
	var read, acknowledged int
	for _, e := range []*End{a, b} {
		owed := 0
		var payload buffer.Buffer
		for zeros := make([]byte, 1<<20); payload.Len() < size; {
			payload.AppendRef(zeros, nil)
		}
		e.WriteBuffer(&payload)
		e.OnData = func(in stream.Input) {
			p := in.Next(in.Len())
			n := bytes.Count(p, []byte{bulk})
			read, acknowledged = read+n, acknowledged+len(p)-n
			e.Write(bytes.Repeat([]byte{acknowledgement}, (owed+n)/1024))
			owed = (owed + n) % 1024
		}
	}
	x.Until("both to finish", func() bool { return read == 2*size && acknowledged == 2*size/1024 })
}

func largeMessageArrivesWhole(_ *testing.T, x fixture) {
	const size = 10 << 20
	a, b := x.connect(stream.Config{})
	b.OnData = func(in stream.Input) { b.Got = bytes.Clone(in.Next(size)) }
	a.Write(Noise(size))
	b.AwaitBytes(Noise(size))
}

func hoardedInputEndsTheStream(_ *testing.T, x fixture) {
	a, b := x.connect(stream.Config{MaxInput: 100_000})
	b.Hoard()
	a.Write(Noise(99_999))
	b.AwaitInput(99_999)
	a.Write(Noise(2))
	b.AwaitClosed(stream.ErrInputLimit)
}

func hoardedOutputEndsTheStream(t *testing.T, x fixture) {
	a, b := x.connect(stream.Config{MaxOutput: 100_000})
	b.Pause(stream.Reading)
	a.Write(Noise(Flood))
	_, err := a.WriteString("a trailer from the same callback")
	assert.OK(t, err)
	x.Settle()
	_, err = a.WriteString("more")
	assert.MustEqual(t, "the error", err, stream.ErrOutputLimit)
	a.AwaitClosed(stream.ErrOutputLimit)
	between(t, "the unsent bytes", a.Unsent(), 100_000, 2*Flood)
}
