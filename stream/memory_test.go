package stream_test

import (
	"errors"
	"math/bits"
	"testing"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// stalledStream returns a stream whose output goes nowhere.
func stalledStream(r *streamtest.Rig, config stream.Config) *streamtest.End {
	s, _, err := stream.Pair(r.Loop, config)
	assert.OK(r.T, err)
	return r.Watch(s)
}

func publish(size int, subscribers ...*streamtest.End) {
	var message buffer.Buffer
	defer message.Reset()
	message.Write(streamtest.Noise(size))
	for _, e := range subscribers {
		e.WriteShared(&message)
	}
}

func TestSharedOutputCountsOnceAndTheLongestBacklogEndsFirst(t *testing.T) {
	const limit = 8 << 20
	r := newFastRig(t, eddy.Config{})
	var subscribers []*streamtest.End
	for range 16 {
		subscribers = append(subscribers, stalledStream(r, stream.Config{MaxLoopMemory: limit}))
	}
	publish(3<<20, subscribers[5])
	publish(4<<20, subscribers...)
	r.Settle()
	if _, memory := stream.BufferUse(r.Loop); memory < 7<<20 || memory > limit {
		t.Errorf("the loop counts %d bytes", memory)
	}
	publish(2<<20, subscribers...)
	r.Settle()
	for i, e := range subscribers {
		assert.Equal(t, "whether it has ended", errors.Is(e.Err, stream.ErrMemoryLimit), i == 5)
	}
}

func TestOutputSharedWithEachStreamAloneMeetsTheLoopsLimit(t *testing.T) {
	r := newFastRig(t, eddy.Config{})
	var streams []*streamtest.End
	for range 16 {
		streams = append(streams, stalledStream(r, stream.Config{MaxLoopMemory: 8 << 20}))
		publish(3<<20, streams[len(streams)-1])
	}
	r.Settle()
	held := 0
	for _, e := range streams {
		held += e.Buffered()
	}
	assert.Equal(t, "what the streams hold", held, 6<<20)
}

func TestOnlyAStreamWhoseOwnLimitIsPassedEnds(t *testing.T) {
	r := newFastRig(t, eddy.Config{})
	large, small := stalledStream(r, stream.Config{}), stalledStream(r, stream.Config{MaxLoopMemory: 1 << 20})
	large.Write(streamtest.Noise(2 << 20))
	_, err := small.Write(streamtest.Noise(1000))
	assert.ErrorIs(t, err, stream.ErrMemoryLimit)
	r.Settle()
	assert.Equal(t, "the bystander's events", large.Events(), "")
}

func TestChoosingVictimsTakesLogarithmicTime(t *testing.T) {
	const streams = 4000
	r := newFastRig(t, eddy.Config{})
	var ends []*streamtest.End
	for i := range streams {
		ends = append(ends, stalledStream(r, stream.Config{MaxLoopMemory: 1 << 20}))
		ends[i].Write(streamtest.Noise(1 + i*7919%2000))
	}
	r.Settle()
	ended := 0
	for _, e := range ends {
		ended += e.Count("closed")
	}
	if n := stream.Comparisons(r.Loop); ended < streams/4 || n > 8*streams*bits.Len(streams) {
		t.Errorf("ending %d of %d streams took %d comparisons", ended, streams, n)
	}
}

func TestOutputFromARemoteCountsBeforeItsStreamsStep(t *testing.T) {
	r, config := newFastRig(t, eddy.Config{}), stream.Config{MaxLoopMemory: 1 << 20}
	small, large := stalledStream(r, config), stalledStream(r, config)
	r.Settle()
	_, _ = large.Remote().Write(streamtest.Noise(2 << 20))
	assert.OK(t, r.Remote().Post(func() { small.WriteString("hi") }))
	large.AwaitClosed(stream.ErrMemoryLimit)
	assert.Equal(t, "the small stream's events", small.Events(), "")
}

func TestStagedOutputCountsOnceItIsBuffered(t *testing.T) {
	r, config := newFastRig(t, eddy.Config{}), stream.Config{MaxLoopMemory: 100 << 10}
	small := stalledStream(r, config)
	var large []*streamtest.End
	for range 3 {
		a, _ := r.Connect(streamtest.TCP, config)
		large = append(large, a)
	}
	var next eddy.Timer
	next.Init(r.Loop, func() { small.WriteString("hi") })
	for _, e := range large {
		e.Write(streamtest.Noise(40 << 10))
	}
	next.Feed() // after the flush, and before the steps
	for _, e := range large {
		e.Pause(stream.Writing)
	}
	r.Settle()
	assert.Equal(t, "the small stream's events", small.Events(), "")
	assert.Equal(t, "the large ones that ended", large[0].Count("closed")+large[1].Count("closed")+large[2].Count("closed"), 2)
}
