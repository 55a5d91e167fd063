//go:build unix

package stream_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func numberedLines() []byte {
	var text []byte
	for i := range 20_000 {
		text = fmt.Appendf(text, "line %d\n", i)
	}
	return text
}

// writeAndClose does so on another goroutine.
func writeAndClose(t *testing.T, w io.WriteCloser, p []byte) {
	go func() {
		defer w.Close()
		if _, err := w.Write(p); err != nil {
			t.Error(err)
		}
	}()
}

// blockingEnds returns what a shell would hand over: the two ends of a pipe, or of a socket pair.
func blockingEnds(t *testing.T, socket bool) (r, w *os.File) {
	var fds [2]int
	var err error
	if socket {
		fds, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	} else {
		err = unix.Pipe(fds[:])
	}
	assert.OK(t, err)
	r, w = os.NewFile(uintptr(fds[0]), "r"), os.NewFile(uintptr(fds[1]), "w")
	t.Cleanup(func() {
		r.Close()
		w.Close()
	})
	return r, w
}

func standIn(t *testing.T, standard **os.File, f *os.File) {
	old := *standard
	*standard = f
	t.Cleanup(func() { *standard = old })
}

func isBlocking(t *testing.T, f *os.File) (blocking bool) {
	onDescriptor(t, f, func(fd int) { blocking = !hasFlag(t, fd, unix.F_GETFL, unix.O_NONBLOCK) })
	return blocking
}

// readsAsStandardInput checks that want comes from f, and that f is left as it was found.
func readsAsStandardInput(r *streamtest.Rig, f *os.File, want []byte) {
	standIn(r.T, &os.Stdin, f)
	e := adopt(r, os.Stdin)
	e.OnEOF = e.Close
	e.AwaitClosed(nil)
	e.AwaitBytes(want)
	assert.Equal(r.T, "the events", e.Events(), "data eof closed")
	assert.Equal(r.T, "whether standard input is open and blocking", isBlocking(r.T, f), true)
}

func TestPipeAsStandardInput(t *testing.T) {
	r := newRig(t)
	in, out := blockingEnds(t, false)
	writeAndClose(t, out, numberedLines())
	readsAsStandardInput(r, in, numberedLines())
}

func TestRegularFileAsStandardInput(t *testing.T) {
	r, name := newRig(t), filepath.Join(t.TempDir(), "input")
	assert.OK(t, os.WriteFile(name, numberedLines(), 0o600))
	f, err := os.Open(name)
	assert.OK(t, err)
	defer f.Close()
	readsAsStandardInput(r, f, numberedLines())
}

func TestNullDeviceIsAnEmptyInput(t *testing.T) {
	r := newRig(t)
	f, err := os.Open(os.DevNull)
	assert.OK(t, err)
	e := adopt(r, f)
	e.Await("eof")
	assert.Equal(t, "the events", e.Events(), "eof")
}

func TestPipeCarriesBackpressureAndEndOfFile(t *testing.T) {
	for _, filtered := range []bool{false, true} {
		r := newRig(t)
		in, out := blockingEnds(t, false)
		reader, writer := adopt(r, in), adopt(r, out)
		if filtered {
			reader, writer = stackOn(r, reader, records()), stackOn(r, writer, records())
		}
		reader.Pause(stream.Reading)
		writer.Write(streamtest.Noise(2 << 20))
		writer.CloseWrite()
		r.Settle()
		assert.Equal(t, "whether the writer is full", writer.Full(), true)
		reader.Resume(stream.Reading)
		reader.Await("eof")
		reader.AwaitBytes(streamtest.Noise(2 << 20))
		writer.AwaitClosed(nil)
	}
}

func TestPipeWithNoReaderIsAnErrorAndNoSignal(t *testing.T) {
	r := newRig(t)
	in, out := blockingEnds(t, false)
	e := adopt(r, out)
	assert.OK(t, in.Close())
	r.Settle()
	e.WriteString("lost")
	e.AwaitClosed(syscall.EPIPE)
	assert.Equal(t, "the unsent bytes", e.Unsent(), 4)
}

func TestAdoptingLeavesTheModeOfASharedFileAlone(t *testing.T) {
	for _, socket := range []bool{false, true} {
		r := newRig(t)
		shared, other := blockingEnds(t, socket)
		standIn(t, &os.Stdin, shared)
		first, second := adopt(r, os.Stdin), adopt(r, os.Stdin)
		assert.Equal(t, "blocking while two streams are open", isBlocking(t, shared), true)
		first.Abort(nil)
		fmt.Fprint(other, "typed")
		second.AwaitText("typed")
		assert.Equal(t, "blocking while one stream is left", isBlocking(t, shared), true)
		second.Abort(nil)
		assert.Equal(t, "blocking afterwards", isBlocking(t, shared), true)
	}
}

// adoptShared adopts c, whose other holder then makes it blocking.
func adoptShared(r *streamtest.Rig, c interface {
	syscall.Conn
	io.Closer
}) *streamtest.End {
	var other int
	onDescriptor(r.T, c, func(fd int) {
		var err error
		other, err = unix.Dup(fd)
		assert.OK(r.T, err)
	})
	r.T.Cleanup(func() { unix.Close(other) })
	e := adopt(r, c)
	assert.OK(r.T, unix.SetNonblock(other, false))
	return e
}

// fillsAndDrains checks that the loop goes on while more is written than the kernel takes.
func fillsAndDrains(r *streamtest.Rig, reader *streamtest.End, want []byte, write func()) {
	reader.Pause(stream.Reading)
	write()
	r.Settle()
	reader.Resume(stream.Reading)
	reader.AwaitBytes(want)
}

func TestHolderThatMakesADescriptorBlockingDoesNotBlockTheLoop(t *testing.T) {
	want, name := streamtest.Noise(1<<20), filepath.Join(t.TempDir(), "file")
	assert.OK(t, os.WriteFile(name, want, 0o600))
	f, err := os.Open(name)
	assert.OK(t, err)
	defer f.Close()
	for _, socket := range []bool{false, true} {
		r := newRig(t)
		in, out := blockingEnds(t, socket)
		reader, writer := adoptShared(r, in), adoptShared(r, out)
		fillsAndDrains(r, reader, want, func() { writer.Write(want) })
		reader.Forget()
		fillsAndDrains(r, reader, want, func() {
			var b buffer.Buffer
			whole := buffer.NewFileRange(f, 0, int64(len(want)), nil)
			defer whole.Release()
			assert.OK(t, b.AppendFile(whole))
			writer.WriteBuffer(&b)
		})
	}
}

func TestRelayToASocketThatWasMadeBlockingDoesNotBlockTheLoop(t *testing.T) {
	r, want := newRig(t), streamtest.Noise(8<<20)
	writer, front := acceptNet(r, stream.Config{})
	reader, back := acceptNet(r, stream.Config{})
	assert.OK(t, back.SetWriteBuffer(200<<10))
	stream.Relay(adoptShared(r, front).Stream, adoptShared(r, back).Stream, nil)
	writer.Write(want[:1<<20]) // from here on the relay moves bytes in bulk
	reader.AwaitBytes(want[:1<<20])
	reader.Forget()
	fillsAndDrains(r, reader, want, func() { writer.Write(want) })
}

// namedPipe returns the reading end of one that has no writer yet.
func namedPipe(t *testing.T) *os.File {
	name := filepath.Join(t.TempDir(), "pipe")
	assert.OK(t, unix.Mkfifo(name, 0o600))
	f, err := os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	assert.OK(t, err)
	return f
}

func TestNamedPipeWithNoWriterYetTimesOut(t *testing.T) {
	e := adopt(newRig(t), namedPipe(t))
	e.SetTimeouts(stream.Timeouts{Read: time.Millisecond})
	e.Await("closed")
	assert.Equal(t, "the events", e.Events(), "closed")
	assert.ErrorIs(t, e.Err, os.ErrDeadlineExceeded)
}

func TestNamedPipeEndsOnceAWriterHasComeAndGone(t *testing.T) {
	for _, early := range []bool{false, true} {
		r, f := newRig(t), namedPipe(t)
		write := func() { assert.OK(t, os.WriteFile(f.Name(), []byte("all"), 0)) }
		if early {
			write()
		}
		e := adopt(r, f)
		if !early {
			r.Settle()
			write()
		}
		e.Await("eof")
		e.AwaitText("all")
	}
}

func TestDetachHandsOverTheConnectionAndTheUnreadInput(t *testing.T) {
	r := newRig(t)
	a, b := r.Connect(streamtest.TCP, stream.Config{})
	var f *os.File
	var unread []byte
	b.OnData = func(in stream.Input) {
		if _, ok := in.Line(buffer.LF); ok {
			var err error
			f, unread, err = b.Detach()
			assert.OK(t, err)
		}
	}
	a.WriteString("upgrade\nearly")
	b.AwaitClosed(stream.ErrDetached)
	conn, err := net.FileConn(f)
	assert.OK(t, err)
	defer conn.Close()
	assert.OK(t, f.Close())

	fmt.Fprint(conn, "reply")
	a.AwaitText("reply")
	a.WriteString(", late")
	a.CloseWrite()
	r.Settle()
	all, err := io.ReadAll(io.MultiReader(bytes.NewReader(unread), conn))
	assert.OK(t, err)
	assert.Equal(t, "the input", string(all), "early, late")
}

func TestDetachWaitsForTheOutput(t *testing.T) {
	a, b := newRig(t).Connect(streamtest.TCP, stream.Config{})
	b.OnData = func(in stream.Input) {
		in.Forward(b.Stream, in.Len())
		_, _, err := b.Detach()
		assert.Equal(t, "the error", fmt.Sprint(err), "stream: cannot detach while output is waiting")
	}
	b.OnDrained = func() {
		f, _, err := b.Detach()
		assert.OK(t, err)
		assert.OK(t, f.Close())
	}
	a.WriteString("x")
	b.AwaitClosed(stream.ErrDetached)
	a.Await("eof")
	a.AwaitText("x")
}

func TestDetachedFileHasItsOldMode(t *testing.T) {
	r := newRig(t)
	in, _ := blockingEnds(t, false)
	f, _, err := adopt(r, in).Detach()
	assert.OK(t, err)
	defer f.Close()
	assert.Equal(t, "blocking", isBlocking(t, f), true)
}

func TestReplyOnAPipeLearnsThatTheReaderHasGone(t *testing.T) {
	r := newRig(t)
	reader, writer, err := os.Pipe()
	assert.OK(t, err)
	e := r.Watch(assert.Must(stream.Adopt(r.Loop, writer, stream.Config{})))
	reply := e.Defer()
	r.Settle()
	assert.OK(t, reader.Close())
	e.AwaitClosed(syscall.EPIPE)
	assert.ErrorIs(t, context.Cause(reply.Context()), syscall.EPIPE)
}
