//go:build unix

package process

import (
	"os"

	"example.com/eddy"
	"example.com/eddy/stream"
)

// A pipe joins a stream to a standard file of a child.
type pipe struct {
	stream   *stream.Stream
	childEnd *os.File
	cut      bool // endInput has cut a writer off
}

// openPipe returns a pipe whose stream goes in direction d.
func openPipe(loop *eddy.Loop, d stream.Direction, config stream.Config) (*pipe, error) {
	ours, theirs, err := newPipeEnds(d)
	if err != nil {
		return nil, err
	}
	s, err := stream.Adopt(loop, ours, config)
	if err != nil {
		_, _ = ours.Close(), theirs.Close()
		return nil, err
	}
	return &pipe{stream: s, childEnd: theirs}, nil
}

// endInput has the stream deliver what the pipe holds, and then end of file.
func (p *pipe) endInput() { p.cut = p.stream.EndInput() }

func (p *pipe) wasCut() bool { return p.cut }

// release has nothing to do: the stream owns the descriptor.
func (*pipe) release() {}
