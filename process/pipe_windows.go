package process

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/env"
	"example.com/eddy/stream"
)

const pipeSize = 64 << 10

var peekNamedPipe = windows.NewLazySystemDLL("kernel32.dll").NewProc("PeekNamedPipe")

// A pipe joins a stream to a standard file of a child. A loop cannot watch a pipe on Windows, so the stream
// is one end of a [stream.Pipe], and a goroutine copies between the other end and the real one.
type pipe struct {
	stream   *stream.Stream
	childEnd *os.File
	cut      atomic.Bool // endInput has cut a writer off

	inner *stream.Stream
	file  *os.File
}

// openPipe returns a pipe whose stream goes in direction d.
func openPipe(loop *eddy.Loop, d stream.Direction, config stream.Config) (*pipe, error) {
	file, childEnd, err := namedPipe(d)
	if err != nil {
		return nil, err
	}
	r, w, err := stream.Pipe(loop, config)
	if err != nil {
		_, _ = file.Close(), childEnd.Close()
		return nil, err
	}
	p := &pipe{childEnd: childEnd, file: file}
	if d == stream.Writing {
		p.stream, p.inner = w, r
		r.SetReadMarks(0, 0)
		r.SetHandler(&stream.Handler{Data: p.copyToChild})
	} else {
		p.stream, p.inner = r, w
		remote := w.Remote()
		env.Of(loop).Go(func() { p.copyFromChild(remote) })
	}
	r.AfterClose(func(error) { p.release() })
	return p, nil
}

// namedPipe is like os.Pipe, but our end is overlapped, so that a deadline or Close interrupts a call on it.
func namedPipe(d stream.Direction) (ours, theirs *os.File, err error) {
	name := `\\.\pipe\eddy-` + rand.Text()
	path, _ := windows.UTF16PtrFromString(name) // fails only for a NUL
	var direction, access uint32 = windows.PIPE_ACCESS_INBOUND, windows.GENERIC_WRITE | windows.FILE_READ_ATTRIBUTES
	if d == stream.Writing {
		direction, access = windows.PIPE_ACCESS_OUTBOUND, windows.GENERIC_READ|windows.FILE_WRITE_ATTRIBUTES
	}
	// With one instance, another process that connected first would make CreateFile fail.
	server, err := windows.CreateNamedPipe(path, direction|windows.FILE_FLAG_OVERLAPPED|windows.FILE_FLAG_FIRST_PIPE_INSTANCE,
		windows.PIPE_REJECT_REMOTE_CLIENTS, 1, pipeSize, pipeSize, 0, nil)
	if err != nil {
		return nil, nil, os.NewSyscallError("CreateNamedPipe", err)
	}
	client, err := windows.CreateFile(path, access, 0, nil, windows.OPEN_EXISTING, 0, 0)
	if err != nil {
		_ = windows.CloseHandle(server)
		return nil, nil, os.NewSyscallError("CreateFile", err)
	}
	return os.NewFile(uintptr(server), name), os.NewFile(uintptr(client), name), nil
}

// copyToChild writes the input off the loop, and takes no more until that is done.
func (p *pipe) copyToChild(s *stream.Stream, in stream.Input) {
	var piece buffer.Buffer
	in.MoveTo(&piece, in.Len())
	s.Pause(stream.Reading)
	env.Of(s.Loop()).Go(func() {
		_, err := piece.WriteTo(p.file)
		piece.Reset()
		_ = s.Loop().Remote().Deliver(func() { // a loop that has closed has closed the stream
			if err != nil {
				s.Abort(syscall.EPIPE)
			} else {
				s.Resume(stream.Reading)
			}
		})
	})
}

// copyFromChild runs off the loop.
func (p *pipe) copyFromChild(to *stream.Remote) {
	_, err := to.ReadFrom(p.file)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = p.copyRest(to)
	}
	if err != nil {
		to.Abort(err)
	} else {
		to.CloseWrite() // Close would put a limit on how long the reader may pause
	}
}

// copyRest copies what the pipe holds, and waits for no more.
func (p *pipe) copyRest(to *stream.Remote) error {
	n, _ := p.peek()
	err := p.file.SetReadDeadline(time.Time{})
	if err == nil {
		_, err = to.ReadFrom(io.LimitReader(p.file, int64(n)))
	}
	n, hasWriter := p.peek()
	p.cut.Store(hasWriter || n > 0)
	return err
}

// peek returns how many bytes the pipe holds. It fails once that is empty and has no writer.
func (p *pipe) peek() (n uint32, ok bool) {
	if raw, err := p.file.SyscallConn(); err == nil {
		_ = raw.Control(func(handle uintptr) {
			result, _, _ := peekNamedPipe.Call(handle, 0, 0, 0, uintptr(unsafe.Pointer(&n)), 0) // writes n only during the call
			ok = result != 0
		})
	}
	return n, ok
}

// endInput has the stream deliver what the pipe holds, and then end of file.
func (p *pipe) endInput() {
	_ = p.file.SetReadDeadline(time.Unix(1, 0)) // fails only if the stream has closed
}

func (p *pipe) wasCut() bool { return p.cut.Load() }

// release ends the copying.
func (p *pipe) release() {
	_ = p.file.Close()
	p.inner.Close()
}

func enlargePipe(*os.File) {}
