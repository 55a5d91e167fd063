//go:build unix && !linux

package process

import (
	"io"
	"os"

	"example.com/eddy/stream"
)

// newPipeEnds returns a pipe whose first end goes in direction d.
func newPipeEnds(d stream.Direction) (ours io.Closer, theirs *os.File, err error) {
	r, w, err := os.Pipe()
	if d == stream.Writing {
		return w, r, err
	}
	return r, w, err
}

func enlargePipe(*os.File) {}
