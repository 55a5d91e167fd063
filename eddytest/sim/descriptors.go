package sim

import (
	"net"
	"net/netip"
	"os"
	"syscall"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/sock"
)

// firstDescriptor is above the numbers of real descriptors. So those can be refused, and a system call that a
// program makes on a simulated one fails.
const firstDescriptor = 1 << 20

// A file is what a descriptor refers to.
type file interface {
	base() *descriptor
	ready() poller.Events
	close()
	String() string
}

// A streamSocket is a file that carries bytes. Its errors are bare numbers, sock.ErrAgain or io.EOF.
type streamSocket interface {
	file
	read(p []byte) (int, error)

	// A write asks for room, appends at most that much to the peer's buffer, and calls wrote.
	room(want int) (int, error)
	peerBuffer() *buffer.Buffer
	wrote(n int)

	closeWrite() error
	takeError() error
	failure() error
	addrs() (local, remote net.Addr)
}

// file returns nil for a descriptor that is not open.
func (p *process) file(fd int) file {
	if i := uint(fd - firstDescriptor); i < uint(len(p.files)) {
		return p.files[i]
	}
	return nil
}

// open gives f a descriptor, on behalf of the named system call.
func (p *process) open(f file, call string) (int, error) {
	if p.crashed {
		return 0, errCrashed
	}
	if limit := p.host.maxDescriptors; limit > 0 && len(p.files)-p.free.Len() >= limit {
		p.host.logf("%s fails for lack of descriptors", call)
		return 0, os.NewSyscallError(call, syscall.EMFILE)
	}
	if p.free.Len() == 0 {
		p.free.Push(int32(len(p.files)))
		p.files = append(p.files, nil)
	}
	i, d := p.free.Pop(), f.base()
	p.files[i], d.process, d.fd = f, p, firstDescriptor+i
	return int(d.fd), nil
}

// openWith opens a socket, calls prepare unless that is nil, and then binds or connects it with finish.
func (p *process) openWith(f file, prepare func(fd int) error, finish func() error) (int, error) {
	fd, err := p.open(f, "socket")
	if err != nil {
		return 0, err
	}
	done := false
	defer func() {
		if !done && !p.crashed { // prepare may have panicked
			p.release(f)
		}
	}()
	if prepare != nil {
		err = prepare(fd)
	}
	if err == nil {
		err = finish()
	}
	done = err == nil
	return fd, err
}

func (p *process) release(f file) {
	d := f.base()
	i := d.fd - firstDescriptor
	p.files[i], d.fd, d.backend = nil, 0, nil
	p.free.Push(i)
}

func (p *process) CloseTCP(fd int) error { return p.Close(fd) }

func (p *process) Close(fd int) error {
	f := p.file(fd)
	if f == nil {
		return os.NewSyscallError("close", syscall.EBADF)
	}
	p.host.logf("%v close", f)
	p.release(f)
	f.close()
	return nil
}

// takeErrno returns and clears a socket's error.
func takeErrno(pending *syscall.Errno) error {
	errno := *pending
	if *pending = 0; errno == 0 {
		return nil
	}
	return errno
}

// addrOf cannot fail, since no simulated address has a zone.
func addrOf(addr netip.AddrPort) sock.Addr {
	converted, _ := sock.AddrOf(addr)
	return converted
}
