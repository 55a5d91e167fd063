package sim

import (
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"example.com/eddy/internal/env"
	"example.com/eddy/internal/sock"
)

// With those that open and close sockets, these are the calls of sock.Calls for streams.

var errAdopted = env.NotSimulated("a descriptor that is adopted or exported")

// streamSocket returns EBADF if fd is none.
func (p *process) streamSocket(fd int) (streamSocket, error) {
	switch c := p.file(fd).(type) { // cheaper than asserting the interface
	case *tcpSocket:
		return c, nil
	case *unixSocket:
		return c, nil
	}
	return nil, syscall.EBADF
}

// callError gives a socket's error the form that the real calls do.
func callError(call string, err error) error {
	if _, ok := err.(syscall.Errno); ok { //nolint:errorlint // only a bare number needs wrapping
		return os.NewSyscallError(call, err)
	}
	return err
}

func (p *process) Read(fd int, _ sock.Kind, b []byte) (int, error) {
	c, err := p.streamSocket(fd)
	if err != nil {
		return 0, callError("read", err)
	}
	n, err := c.read(b)
	if n > 0 {
		p.host.logCount(c, "read", n)
	} else if err == io.EOF { //nolint:errorlint // as read returns it
		p.host.logf("%v end of file", c)
	}
	return n, callError("read", err)
}

// room returns the socket of fd, and how many of the wanted bytes it takes.
func (p *process) room(fd, want int) (c streamSocket, n int, err error) {
	if c, err = p.streamSocket(fd); err == nil {
		n, err = c.room(want)
	}
	return c, n, callError("write", err)
}

func (p *process) wrote(c streamSocket, n int) (int, error) {
	if n > 0 {
		p.host.logCount(c, "write", n)
		c.wrote(n)
	}
	return n, nil
}

func (p *process) Write(fd int, kind sock.Kind, b []byte) (int, error) {
	return p.WriteViews(fd, kind, [][]byte{b})
}

func (p *process) WriteViews(fd int, _ sock.Kind, views [][]byte) (int, error) {
	total := 0
	for _, view := range views {
		total += len(view)
	}
	c, n, err := p.room(fd, total)
	if err != nil {
		return 0, err
	}
	for i, left := 0, n; left > 0; i++ {
		view := views[i][:min(len(views[i]), left)]
		c.peerBuffer().Write(view)
		left -= len(view)
	}
	return p.wrote(c, n)
}

func (p *process) SendFile(fd int, f *os.File, offset int64, n int) (int, error) {
	c, n, err := p.room(fd, n)
	if err != nil {
		return 0, err
	}
	scratch := p.sim.scratchOf(n)
	if n, err = f.ReadAt(scratch, offset); n == 0 && err != io.EOF { //nolint:errorlint // as ReadAt returns it
		return 0, err
	}
	c.peerBuffer().Write(scratch[:n])
	return p.wrote(c, n)
}

func (s *Sim) scratchOf(n int) []byte {
	if len(s.scratch) < n {
		s.scratch = make([]byte, max(n, 2*len(s.scratch)))
	}
	return s.scratch[:n]
}

func (*process) SendRoom(int) int { return 0 }

func (p *process) SpliceIn(socket, pipe, n int) (int, error)  { return p.splice(socket, pipe, n) }
func (p *process) SpliceOut(pipe, socket, n int) (int, error) { return p.splice(pipe, socket, n) }

func (p *process) splice(from, to, n int) (int, error) {
	c, n, err := p.room(to, n)
	if err != nil {
		return 0, err
	}
	scratch := p.sim.scratchOf(n)
	if n, err = p.Read(from, sock.TCP, scratch); n == 0 && err != io.EOF { //nolint:errorlint // as Read returns it
		return 0, err
	}
	c.peerBuffer().Write(scratch[:n])
	return p.wrote(c, n)
}

func (p *process) CloseWrite(fd int) error {
	c, err := p.streamSocket(fd)
	if err == nil {
		p.host.logf("%v close for writing", c)
		err = c.closeWrite()
	}
	return callError("shutdown", err)
}

func (p *process) ResetOnClose(fd int) {
	if c, ok := p.file(fd).(*tcpSocket); ok {
		c.resetOnClose = true
	}
}

func (p *process) PendingError(fd int) error {
	if u, ok := p.file(fd).(*udpSocket); ok {
		return takeErrno(&u.err)
	}
	c, err := p.streamSocket(fd)
	if err != nil {
		return err
	}
	return c.takeError()
}

func (p *process) Failure(fd int, _ sock.Kind) error {
	c, err := p.streamSocket(fd)
	if err == nil {
		err = c.failure()
	}
	return callError("write", err)
}

func (p *process) Unacknowledged(fd int) (n int, known bool) {
	if c, ok := p.file(fd).(*tcpSocket); ok {
		return c.unacknowledged(), true
	}
	return 0, false
}

func (p *process) LocalAddr(fd int) (local net.Addr) {
	if c, err := p.streamSocket(fd); err == nil {
		local, _ = c.addrs()
	}
	return local
}

func (p *process) RemoteAddr(fd int) (remote net.Addr) {
	if c, err := p.streamSocket(fd); err == nil {
		_, remote = c.addrs()
	}
	return remote
}

func (p *process) SetKeepAlive(fd int, period time.Duration) error {
	period = max(min(period, 9*time.Hour)+time.Second-1, 0).Truncate(time.Second) // as the real call rounds it
	switch f := p.file(fd).(type) {
	case *listener:
		f.keepAlive = period
	case *tcpSocket:
		f.keepAlive = period
		if f.state == established && f.isCutOff() {
			f.startTimer()
		}
	}
	return nil
}

func (p *process) ReusePort(fd int) error {
	return p.setOption(fd, func(ln *listener) { ln.reusePort = true })
}

func (p *process) DeferAccept(fd int, d time.Duration) error {
	return p.setOption(fd, func(ln *listener) { ln.deferAccept = d })
}

func (p *process) SetBacklog(fd, n int) error {
	return p.setOption(fd, func(ln *listener) { ln.backlog = n })
}

func (p *process) setOption(fd int, set func(*listener)) error {
	ln, ok := p.file(fd).(*listener)
	if !ok {
		return os.NewSyscallError("setsockopt", syscall.EBADF)
	}
	set(ln)
	return nil
}

// The model has no Nagle's algorithm, no TIME_WAIT, no blocking mode and no file system.

func (*process) SetNoDelay(int, bool) error            { return nil }
func (*process) NoReuseAddr(int) error                 { return nil }
func (*process) SetBlocking(int, bool) error           { return nil }
func (*process) FindSocketFile(string) sock.SocketFile { return sock.SocketFile{} }

func (*process) Duplicate(syscall.Conn) (int, error)  { return 0, errAdopted }
func (*process) Export(int, string) (*os.File, error) { return nil, errAdopted }
func (*process) Inspect(int) (sock.Kind, bool, error) { return 0, false, errAdopted }
func (*process) Isolate(int, bool) (int, error)       { return 0, errAdopted }
