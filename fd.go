package eddy

import "example.com/eddy/internal/sock"

// ErrWouldBlock means that an [FD] has nothing to read, or no room to write, until an [IO] reports
// it ready. It is returned unwrapped, and matches [syscall.EAGAIN].
var ErrWouldBlock = sock.ErrWouldBlock

// An FD reads and writes a descriptor without blocking: a socket, a pipe, a terminal or another
// device. It is only a number, so it needs no loop and may be used on any goroutine, and the caller
// must keep the descriptor open. A regular file works too, but may wait for the disk.
//
// The descriptor may be in blocking mode. On Unix a socket's calls take a flag instead. Anything else,
// and on macOS a socket that is written, is made non-blocking for the duration of each call. That affects
// all who share the open file, and a call can block if one of them restores the mode meanwhile: so
// make a descriptor non-blocking before two goroutines use it.
//
// On Windows a socket is made non-blocking and stays so. A pipe or a console fails with
// [errors.ErrUnsupported].
//
// On Linux a socket takes the same calls as a stream's, which skip the Go scheduler's bookkeeping,
// and only a failure allocates.
type FD int

// Read reads what has arrived, up to len(p) bytes. It returns [ErrWouldBlock] if nothing has, and
// [io.EOF] at the end of input or for an empty datagram. With an empty p it does nothing.
func (fd FD) Read(p []byte) (n int, err error) { return sock.ReadAny(int(fd), p) }

// Write writes as much of p as there is room for. If that is not all of it, the count comes with
// [ErrWouldBlock] or another error. With an empty p it does nothing.
//
// A reader that has gone gives an error, such as [syscall.EPIPE]. SIGPIPE never ends the process,
// even for standard output.
func (fd FD) Write(p []byte) (n int, err error) { return sock.WriteAny(int(fd), p) }
