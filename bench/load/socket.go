package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/eddy/bench/turn"
	"example.com/eddy/internal/sock"
)

// An end is one end of a TCP connection. Its Read and Write are the wire beneath TLS.
type end struct {
	net.Conn // nil: crypto/tls calls only those two
	fd       int
	tls      *tls.Conn
	blocking bool // Read waits
}

func (e *end) Read(p []byte) (int, error) {
	for {
		n, err := sock.OS.Read(e.fd, sock.TCP, p)
		switch {
		case err == nil || !errors.Is(err, sock.ErrAgain):
			return n, err
		case !e.blocking:
			return 0, unix.EAGAIN // which crypto/tls takes for temporary
		}
		await(e.fd)
	}
}

func (e *end) Write(p []byte) (int, error) {
	n, err := sock.OS.Write(e.fd, sock.TCP, p)
	if err == nil && n < len(p) {
		err = io.ErrShortWrite
	}
	return n, err
}

// send returns how much of p the kernel took.
func (e *end) send(p []byte) int {
	if e.tls != nil {
		return turn.Must(e.tls.Write(p))
	}
	return moved(sock.OS.Write(e.fd, sock.TCP, p))
}

// receive returns how much has arrived.
func (e *end) receive(p []byte) int {
	if e.tls != nil {
		return moved(e.tls.Read(p))
	}
	return moved(e.Read(p))
}

func moved(n int, err error) int {
	if err != nil && !errors.Is(err, sock.ErrAgain) && !errors.Is(err, unix.EAGAIN) {
		log.Fatal(err)
	}
	return n
}

func await(fd int) {
	if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(stallTimeout/time.Millisecond)); n == 0 {
		log.Fatal("the server does not answer")
	}
}

func loopback(port int) unix.Sockaddr {
	return &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}
}

func connect(style, port int) int {
	fd := turn.Must(unix.Socket(unix.AF_INET, style, 0))
	turn.Check(unix.Connect(fd, loopback(port)))
	return fd
}

func listen(port int) int {
	fd := turn.Must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0))
	turn.Check(errors.Join(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1), unix.Bind(fd, loopback(port)), unix.Listen(fd, 4096)))
	return fd
}

func newEnd(fd int) *end {
	turn.Check(unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1))
	sock.OS.ResetOnClose(fd) // leaves no port in TIME_WAIT
	return &end{fd: fd, blocking: true}
}

var tlsConfig = sync.OnceValue(func() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(turn.Must(os.ReadFile("cert.pem")))
	return &tls.Config{RootCAs: roots, ServerName: "localhost"}
})

// dialEcho returns a connection that has echoed a byte, so the server has accepted it.
func dialEcho(port int, secure bool) *end {
	e := newEnd(connect(unix.SOCK_STREAM, port))
	if secure {
		e.tls = tls.Client(e, tlsConfig())
	}
	var got [1]byte
	if e.send([]byte("x")) != 1 || e.receive(got[:]) != 1 || got[0] != 'x' {
		log.Fatal("the first byte was not echoed")
	}
	e.blocking = false
	return e
}

// dialThrough returns both ends of a connection through a proxy, whose upstream is this program.
func dialThrough(port, upstream int) (near, far *end) {
	near = newEnd(connect(unix.SOCK_STREAM, port))
	near.send([]byte("x"))
	for got := [1]byte{}; got[0] != 'x'; _, _ = far.Read(got[:]) { // passing over the check that the proxy had started
		await(upstream)
		fd, _, err := unix.Accept(upstream)
		turn.Check(err)
		far = newEnd(fd)
	}
	near.blocking, far.blocking = false, false
	return near, far
}

// A readySet is an epoll set that is never slept on.
type readySet struct {
	fd     int
	events [1024]unix.EpollEvent
}

func newReadySet() *readySet { return &readySet{fd: turn.Must(unix.EpollCreate1(0))} }

func (s *readySet) add(fd, index int) { s.control(unix.EPOLL_CTL_ADD, fd, index, unix.EPOLLIN) }

func (s *readySet) change(fd, index int, events uint32) {
	s.control(unix.EPOLL_CTL_MOD, fd, index, events)
}

func (s *readySet) control(op, fd, index int, events uint32) {
	turn.Check(unix.EpollCtl(s.fd, op, fd, &unix.EpollEvent{Events: events, Fd: int32(index)}))
}

// poll returns events whose Fd is the index that add was given.
func (s *readySet) poll(w *stopwatch) []unix.EpollEvent {
	n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(s.fd), uintptr(unsafe.Pointer(&s.events)), uintptr(len(s.events)), 0, 0, 0)
	if errno != 0 || n == 0 {
		w.checkStall()
		return nil
	}
	return s.events[:n]
}
