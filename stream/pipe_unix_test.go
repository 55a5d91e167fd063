//go:build unix

package stream_test

import (
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
)

func TestEndInputDeliversWhatThePipeHeldAndNoMore(t *testing.T) {
	for name, writerStays := range map[string]bool{"writer stays": true, "writer has left": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			readEnd, writeEnd := blockingEnds(t, false)
			e := r.Watch(assert.Must(stream.Adopt(r.Loop, readEnd, stream.Config{MaxRead: 2})))
			e.Pause(stream.Reading)
			assert.Must(writeEnd.WriteString("before"))
			if !writerStays {
				assert.OK(t, writeEnd.Close())
			}
			assert.Equal(t, "cut", e.EndInput(), writerStays)
			if writerStays {
				assert.Must(writeEnd.WriteString("after"))
			}
			assert.Equal(t, "cut again", e.EndInput(), false)
			r.Settle()
			assert.Equal(t, "events during the pause", e.Events(), "")
			e.Resume(stream.Reading)
			e.Await("eof")
			assert.Equal(t, "the input", string(e.Got), "before")
		})
	}
}
