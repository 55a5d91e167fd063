package sock

import (
	"errors"
	"net"
	"os"
	"syscall"
	"time"
)

// Calls is everything that the library does with a descriptor, apart from watching it. A loop's
// environment may supply its own.
type Calls interface {
	// Read fills p, which is not empty, with what has arrived. At the end of input it returns io.EOF.
	Read(fd int, kind Kind, p []byte) (int, error)

	// Write sends a prefix of p, and WriteViews of between one and MaxViews slices.
	Write(fd int, kind Kind, p []byte) (int, error)
	WriteViews(fd int, kind Kind, views [][]byte) (int, error)

	// SendFile sends up to n bytes of f from offset, and returns zero at the end of the file. It may
	// wait for the disk. An error that matches errors.ErrUnsupported means: read and write instead.
	SendFile(fd int, f *os.File, offset int64, n int) (int, error)

	// These serve a [Pipe]. A splice moves nothing from or to a socket that is blocking. SendRoom is about
	// how much a TCP socket would take now, or zero if that is not known.
	OpenPipe() (ends [2]int, err error)
	SendRoom(fd int) int
	SpliceIn(socket, pipe, n int) (int, error)
	SpliceOut(pipe, socket, n int) (int, error)

	// CloseWrite sends FIN. After Close the kernel goes on sending what it holds, unless ResetOnClose
	// has told a TCP socket to drop that and reset the connection. CloseTCP is a cheaper Close for such a socket.
	CloseWrite(fd int) error
	ResetOnClose(fd int)
	Close(fd int) error
	CloseTCP(fd int) error

	// PendingError returns and clears the socket's error.
	PendingError(fd int) error

	// Failure returns why nothing can be written to fd any more, or nil. It moves no bytes and does not
	// block. A socket reports an error only once, to this call or to another. A TCP socket fails only by
	// a reset or a timeout. A Unix socket that has been shut down for writing may look as if its peer
	// had closed.
	Failure(fd int, kind Kind) error

	// Unacknowledged returns how many bytes of a TCP socket the peer has not acknowledged, if the system
	// can tell.
	Unacknowledged(fd int) (n int, known bool)

	// LocalAddr and RemoteAddr return nil if there is no such address.
	LocalAddr(fd int) net.Addr
	RemoteAddr(fd int) net.Addr

	// Connect begins a TCP connection. The socket turns writable when that has succeeded or failed, and
	// PendingError says which. ConnectUnix returns ErrAgain, on Unix, if the listener's backlog is full.
	// Both first call prepare, if it is not nil. Connect then binds the socket, if from is an address.
	Connect(from, to Addr, prepare func(fd int) error) (int, error)
	ConnectUnix(path string, prepare func(fd int) error) (int, error)

	// Listen takes an address as net.Listen does, and calls prepare before it binds. Closing the socket
	// leaves a Unix socket's file in place.
	Listen(network, address string, prepare func(network, address string, fd int) error) (int, net.Addr, error)

	// FindSocketFile is called just after binding a Unix socket to address.
	FindSocketFile(address string) SocketFile

	// Accept takes a connection from a listener. For one that was aborted in the backlog, it fails with
	// ECONNABORTED. A listener is shared unless the caller is sure that nobody can make it blocking.
	Accept(listener int, shared bool) (int, Addr, error)

	// These are for TCP. SetKeepAlive turns probes on at the given period, or off if that is negative.
	SetNoDelay(fd int, on bool) error
	SetKeepAlive(fd int, period time.Duration) error

	// These set the options of a listener that stream.ListenConfig describes.
	ReusePort(fd int) error
	NoReuseAddr(fd int) error
	DeferAccept(fd int, d time.Duration) error
	SetBacklog(fd, n int) error

	// Duplicate returns a duplicate of the descriptor of c, which is non-blocking only if c is. Export
	// returns a duplicate of fd as a file.
	Duplicate(c syscall.Conn) (int, error)
	Export(fd int, name string) (*os.File, error)

	// Inspect returns the kind of a descriptor, and whether it is known to be blocking. It refuses a
	// socket that does not carry a stream of bytes.
	Inspect(fd int) (kind Kind, blocking bool, err error)

	// Isolate readies an adopted descriptor for Read and Write, and returns the one to use from then on.
	// Standard says that fd is a duplicate of standard input, output or error.
	Isolate(fd int, standard bool) (int, error)

	// SetBlocking changes fd and all its duplicates.
	SetBlocking(fd int, blocking bool) error

	DatagramCalls
}

// OS makes the real calls.
var OS = new(system)

type system struct{}

// Tune gives a TCP socket its default options. It works without them, and a multipath one may refuse them.
func Tune(c Calls, fd int, keepAlive time.Duration) {
	_, _ = c.SetNoDelay(fd, true), c.SetKeepAlive(fd, keepAlive)
}

// ResetAndClose closes a socket that no stream will take over. If it is connected by TCP the peer is
// reset, and so does not take the failure for an empty message.
func ResetAndClose(c Calls, fd int) {
	c.ResetOnClose(fd)
	_ = c.Close(fd)
}

// PipeSize is the most that is worth moving through a Pipe at once.
const PipeSize = 256 << 10

// A Pipe carries bytes from one socket to another without copying them. It opens its descriptors on
// first use. Whatever Fill puts in must be taken out by Drain and Read.
type Pipe struct {
	Calls Calls
	ends  [2]int
	open  bool
}

// Fill moves up to n bytes from a socket into the empty pipe. Zero with no error means only that
// an ordinary read must find out why: splice needs Linux, and also stops at urgent data.
func (p *Pipe) Fill(from, n int) (int, error) {
	if !p.open {
		ends, err := p.Calls.OpenPipe()
		if err != nil {
			return 0, nil
		}
		p.ends, p.open = ends, true
	}
	n, err := p.Calls.SpliceIn(from, p.ends[1], n)
	if errors.Is(err, ErrAgain) || errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return 0, nil
	}
	return n, err
}

// Drain moves up to n bytes from the pipe to a socket.
func (p *Pipe) Drain(to, n int) (int, error) { return p.Calls.SpliceOut(p.ends[0], to, n) }

// Read takes the last len(rest) bytes out of the pipe. If that fails, the pipe is discarded.
func (p *Pipe) Read(rest []byte) error {
	for len(rest) > 0 {
		n, err := p.Calls.Read(p.ends[0], File, rest)
		if err != nil {
			p.Close()
			return os.NewSyscallError("splice", err)
		}
		rest = rest[n:]
	}
	return nil
}

// Close releases the descriptors, until the next Fill.
func (p *Pipe) Close() {
	if p.open {
		_, _, p.open = p.Calls.Close(p.ends[0]), p.Calls.Close(p.ends[1]), false
	}
}
