//go:build !race

// The race detector makes pools drop what they are given.

package stream_test

import (
	"cmp"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
)

func TestRemoteAllocatesNothing(t *testing.T) {
	f := newFastFarm(t, 1, stream.ServerConfig{})
	g := f.admit(stream.Handler{})
	p, ran := []byte("message"), make(chan struct{}, 1)
	signal := func(*stream.Stream) { ran <- struct{}{} }
	allocations := testing.AllocsPerRun(200, func() {
		_, err := g.Write(p)
		assert.OK(t, cmp.Or(err, g.Do(signal)))
		<-ran
	})
	assert.Equal(t, "allocations", allocations, 0)
}
