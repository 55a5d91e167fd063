package stream_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func adopt(r *streamtest.Rig, original io.Closer) *streamtest.End {
	r.T.Helper()
	s, err := stream.Adopt(r.Loop, original, stream.Config{})
	assert.OK(r.T, err)
	return r.Watch(s)
}

func TestAdoptedConnCarriesOn(t *testing.T) {
	r := newRig(t)
	server, conn := acceptNet(r, stream.Config{})
	server.Echo()
	server.OnEOF = server.Close
	fmt.Fprint(conn, "before, ")
	e := adopt(r, conn)
	assert.ErrorIs(t, conn.Close(), net.ErrClosed)
	assert.Equal(t, "the remote address", e.RemoteAddr().String(), server.LocalAddr().String())
	e.WriteString("after")
	e.CloseWrite()
	e.AwaitClosed(nil)
	e.AwaitText("before, after")
}

func TestWhatCannotBeAdoptedStaysOpen(t *testing.T) {
	r := newRig(t)
	memory, _ := net.Pipe()
	datagrams, err := net.ListenPacket("udp", "127.0.0.1:0")
	assert.OK(t, err)
	for _, original := range []io.Closer{memory, datagrams} {
		_, err = stream.Adopt(r.Loop, original, stream.Config{})
		assert.ErrorIs(t, err, errors.ErrUnsupported)
		assert.OK(t, original.Close())
	}
	_, err = stream.Adopt(r.Loop, datagrams, stream.Config{})
	assert.ErrorIs(t, err, net.ErrClosed)
}

func TestRegularFilesAreWrittenAndRead(t *testing.T) {
	r, name := newRig(t), filepath.Join(t.TempDir(), "file")
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o600)
	assert.OK(t, err)
	out := adopt(r, f)
	out.Produce(streamtest.Noise(3<<20), out.CloseWrite)
	out.AwaitClosed(nil)
	written, err := os.ReadFile(name)
	assert.OK(t, err)
	assert.Equal(t, "whether the file is right", bytes.Equal(written, streamtest.Noise(3<<20)), true)

	f, err = os.Open(name)
	assert.OK(t, err)
	in := adopt(r, f)
	in.Pause(stream.Reading)
	r.Settle() // though a file is always ready
	in.Resume(stream.Reading)
	in.Await("eof")
	r.Settle()
	in.AwaitBytes(written)
	in.Close()
	in.AwaitClosed(nil)
}

func TestOnlyADescriptorCanBeDetached(t *testing.T) {
	for _, kind := range []string{"pair", "filter on tcp"} {
		a, b := newRig(t).Connect(streamKinds[kind], stream.Config{})
		_, _, err := a.Detach()
		assert.ErrorIs(t, err, errors.ErrUnsupported)
		a.WriteString("unchanged")
		b.AwaitText("unchanged")
	}
}
