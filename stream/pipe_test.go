package stream_test

import (
	"syscall"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func newPipe(r *streamtest.Rig) (reader, writer *streamtest.End) {
	a, b, err := stream.Pipe(r.Loop, stream.Config{})
	assert.OK(r.T, err)
	return r.Watch(a), r.Watch(b)
}

func TestPipeEndsWithItsWriter(t *testing.T) {
	reader, writer := newPipe(newRig(t))
	assert.Equal(t, "both are files", reader.IsFile() && writer.IsFile(), true)
	writer.Write(streamtest.Noise(1 << 20))
	writer.CloseWrite()
	writer.AwaitClosed(nil)
	reader.AwaitBytes(streamtest.Noise(1 << 20))
	reader.Await("eof")
	assert.Panics(t, "adopted pipe", func() { reader.EndInput() })
}

func TestPipeCarriesNothingBackOrWithoutAReader(t *testing.T) {
	reader, writer := newPipe(newRig(t))
	for _, e := range []*streamtest.End{reader, writer} {
		e.WriteString("x")
		e.AwaitClosed(syscall.EPIPE)
	}
}

func TestPipeWaitsForAPausedReaderWithoutLimit(t *testing.T) {
	r, _ := newVirtualRig(t)
	reader, writer := newPipe(r)
	reader.Pause(stream.Reading)
	writer.SetHandler(nil)
	writer.WriteString("kept")
	r.After(time.Hour, func() { reader.Resume(stream.Reading) })
	reader.AwaitText("kept")
}
