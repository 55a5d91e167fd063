package eddy_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

// An fdPair is two descriptors: what is written to one is read from the other.
type fdPair struct {
	reader, writer           eddy.FD
	closeReader, closeWriter func() error
}

func fdOf(t testing.TB, c syscall.Conn) (fd eddy.FD) {
	raw, err := c.SyscallConn()
	assert.OK(t, err)
	assert.OK(t, raw.Control(func(number uintptr) { fd = eddy.FD(number) }))
	return fd
}

func pairOf[C interface {
	syscall.Conn
	io.Closer
}](t testing.TB, reader, writer C) fdPair {
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	return fdPair{fdOf(t, reader), fdOf(t, writer), reader.Close, writer.Close}
}

// tcpFDs returns sockets of package net, which on Windows are in blocking mode.
func tcpFDs(t testing.TB) fdPair {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	assert.OK(t, err)
	defer listener.Close()
	writer, err := net.DialTCP("tcp4", nil, listener.Addr().(*net.TCPAddr))
	assert.OK(t, err)
	reader, err := listener.AcceptTCP()
	assert.OK(t, err)
	assert.OK(t, errors.Join(reader.SetReadBuffer(1<<16), writer.SetWriteBuffer(1<<16)))
	return pairOf(t, reader, writer)
}

// fdKinds grows by what each system has.
var fdKinds = map[string]func(testing.TB) fdPair{"tcp": tcpFDs}

func forEachFDKind(t *testing.T, test func(*testing.T, fdPair)) {
	for name, open := range fdKinds {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

// awaitRead returns the first result other than ErrWouldBlock.
func awaitRead(t *testing.T, fd eddy.FD) (text string, err error) {
	assert.Eventually(t, "a read", func() bool {
		var p [64]byte
		var n int
		n, err = fd.Read(p[:])
		text = string(p[:n])
		return !errors.Is(err, eddy.ErrWouldBlock)
	})
	return text, err
}

func TestFDReadsNothingThenBytesThenEOF(t *testing.T) {
	forEachFDKind(t, func(t *testing.T, p fdPair) {
		n, err := p.reader.Read(make([]byte, 1))
		assert.Equal(t, "the count", n, 0)
		assert.Equal(t, "the error", err, eddy.ErrWouldBlock)
		assert.ErrorIs(t, err, syscall.EAGAIN)

		assert.Equal(t, "the count written", assert.Must(io.WriteString(p.writer, "hello")), 5)
		assert.Equal(t, "an empty read", assert.Must(p.reader.Read(nil)), 0)
		assert.Equal(t, "the text", assert.Must(awaitRead(t, p.reader)), "hello")

		assert.OK(t, p.closeWriter())
		_, err = awaitRead(t, p.reader)
		assert.Equal(t, "the error", err, io.EOF)
		assert.Equal(t, "an empty read at the end", assert.Must(p.reader.Read(nil)), 0)
	})
}

func TestFDResumesAShortWriteWhenAWatcherFires(t *testing.T) {
	want := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	forEachFDKind(t, func(t *testing.T, p fdPair) {
		loop := newFastLoop(t, eddy.Config{})
		var reading, writing eddy.IO
		var got bytes.Buffer
		unsent := want
		write := func(eddy.Events) {
			n, err := p.writer.Write(unsent)
			if unsent = unsent[n:]; len(unsent) > 0 {
				assert.MustEqual(t, "the error of a short write", err, eddy.ErrWouldBlock)
				return
			}
			assert.OK(t, err)
			writing.Stop()
		}
		writing.Init(loop, write)
		reading.Init(loop, func(eddy.Events) {
			_, err := got.ReadFrom(p.reader)
			assert.MustEqual(t, "the error that ends the reading", err, eddy.ErrWouldBlock)
			if got.Len() >= len(want) {
				reading.Stop()
			}
		})
		assert.OK(t, errors.Join(reading.Start(int(p.reader), eddy.Read), writing.Start(int(p.writer), eddy.Write)))
		assert.OK(t, loop.Run(timeoutContext(t)))
		assert.Equal(t, "whether the bytes are intact", bytes.Equal(got.Bytes(), want), true)
	})
}

func TestFDThatIsFullFailsOnceItsReaderHasGone(t *testing.T) {
	forEachFDKind(t, func(t *testing.T, p fdPair) {
		chunk := make([]byte, 1<<16)
		var err error
		for err == nil {
			_, err = p.writer.Write(chunk)
		}
		assert.Equal(t, "the error", err, eddy.ErrWouldBlock)
		assert.Equal(t, "an empty write", assert.Must(p.writer.Write(nil)), 0)

		assert.OK(t, p.closeReader())
		assert.Eventually(t, "a failure", func() bool {
			_, err = p.writer.Write(chunk)
			return err != nil && !errors.Is(err, eddy.ErrWouldBlock)
		})
		if !errors.Is(err, syscall.EPIPE) && !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.EIO) {
			t.Errorf("the error is %v", err)
		}
	})
}

func TestFDOfARegularFile(t *testing.T) {
	f, err := os.Create(filepath.Join(t.TempDir(), "text"))
	assert.OK(t, err)
	defer f.Close()
	fd := fdOf(t, f)
	assert.Must(io.WriteString(fd, "hello"))
	assert.Must(f.Seek(0, io.SeekStart))
	assert.Equal(t, "the text", string(assert.Must(io.ReadAll(fd))), "hello")
}

func TestFDThatIsNotOpenFails(t *testing.T) {
	const fd = eddy.FD(1 << 24)
	for name, call := range map[string]func([]byte) (int, error){"Read": fd.Read, "Write": fd.Write} {
		n, err := call(make([]byte, 1))
		if _, ok := errors.AsType[*os.SyscallError](err); !ok || n != 0 {
			t.Errorf("%s returned %d and %v", name, n, err)
		}
	}
}
