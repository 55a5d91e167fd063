package stream_test

import (
	"fmt"
	"io"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func TestAfterCloseFollowsClosedWhateverTheHandler(t *testing.T) {
	r := newRig(t)
	a, b := r.Connect(streamtest.Pair, stream.Config{})
	var log []string
	note := func(name string) func(error) {
		return func(err error) { log = append(log, fmt.Sprint(name, ":", err)) }
	}
	a.AfterClose(note("first"))
	a.AfterClose(note("second"))
	a.SetHandler(&stream.Handler{Closed: func(_ *stream.Stream, err error) { note("closed")(err) }})
	a.Abort(io.ErrNoProgress)
	assert.Equal(t, "calls inside Abort", len(log), 0)
	r.Until("the close", func() bool { return len(log) > 0 })
	a.SetHandler(&stream.Handler{Data: func(*stream.Stream, stream.Input) {}})
	b.Await("closed")
	assert.Equal(t, "the calls", fmt.Sprint(log), fmt.Sprintf("[closed:%v first:%[1]v second:%[1]v]", io.ErrNoProgress))
	assert.Panics(t, "has not closed", func() { a.AfterClose(note("late")) })
}

func TestAfterCloseRunsWhenTheLoopCloses(t *testing.T) {
	r := newRig(t)
	a, _, err := stream.Pair(r.Loop, stream.Config{})
	assert.OK(t, err)
	var got error
	a.AfterClose(func(err error) { got = err })
	assert.OK(t, r.Close())
	assert.ErrorIs(t, got, eddy.ErrClosed)
}
