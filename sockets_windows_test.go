package eddy_test

import (
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
)

// This file is all that the portable tests know of the system. Windows has no socket pairs, and
// loopback TCP may deliver after a call has returned, so each call waits for its effect.

// An end is one side of a connection. It does not block, and is closed when the test ends.
type end struct {
	t      testing.TB
	fd     int // -1 once closed
	peer   *end
	coming atomic.Int64 // bytes that the peer has sent and this end has not received
}

func newEnd(t testing.TB, fd int) *end {
	e := &end{t: t, fd: fd}
	t.Cleanup(e.release)
	assert.OK(t, sock.OS.SetNoDelay(fd, true))
	for _, option := range []int{windows.SO_SNDBUF, windows.SO_RCVBUF} { // or they grow, and fill never ends
		assert.OK(t, windows.SetsockoptInt(windows.Handle(fd), windows.SOL_SOCKET, option, 1<<16))
	}
	return e
}

func socketPair(t testing.TB) (near, far *end) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	assert.OK(t, err)
	defer listener.Close()
	address, err := sock.AddrOf(listener.Addr().(*net.TCPAddr).AddrPort())
	assert.OK(t, err)
	raw, err := listener.SyscallConn()
	assert.OK(t, err)

	dialed, err := sock.OS.Connect(sock.Addr{}, address, nil)
	assert.OK(t, err)
	var accepted int
	assert.OK(t, raw.Control(func(fd uintptr) { accepted, _, err = sock.OS.Accept(int(fd), true) }))
	assert.OK(t, err)
	assert.OK(t, sock.OS.SetBlocking(accepted, false))
	await(dialed, pollWrite, soon)
	near, far = newEnd(t, dialed), newEnd(t, accepted)
	near.peer, far.peer = far, near
	return near, far
}

const (
	pollWrite = 0x10
	pollRead  = 0x100
	pollEnd   = 0 // a hang-up or an error is reported without asking

	soon = 5 * time.Second
)

var wsaPoll = windows.NewLazySystemDLL("ws2_32.dll").NewProc("WSAPoll")

// await reports whether the condition came about within the limit.
func await(fd int, condition int16, limit time.Duration) bool {
	entry := struct {
		fd              uintptr
		events, revents int16
	}{uintptr(fd), condition, 0}
	n, _, _ := wsaPoll.Call(uintptr(unsafe.Pointer(&entry)), 1, uintptr(limit/ms))
	return int32(n) > 0
}

func (e *end) write(p []byte) error {
	n, err := sock.OS.Write(e.fd, sock.TCP, p)
	e.peer.coming.Add(int64(n))
	return err
}

func (e *end) send(text string) {
	assert.OK(e.t, e.write([]byte(text)))
	for deadline := time.Now().Add(soon); e.peer.coming.Load() > 0 && time.Now().Before(deadline); {
		if await(e.peer.fd, pollRead, ms) {
			return
		}
	}
}

// fill sends until the connection takes no more.
func (e *end) fill() {
	for chunk := make([]byte, 1<<16); ; {
		if err := e.write(chunk); !errors.Is(err, sock.ErrAgain) {
			assert.OK(e.t, err)
		} else if !await(e.fd, pollWrite, 300*ms) { // longer than an acknowledgement is delayed
			return
		}
	}
}

// receive returns some of what has arrived, and whether the input has ended instead.
func (e *end) receive() (text string, ended bool) {
	if e.coming.Load() > 0 {
		await(e.fd, pollRead, soon)
	}
	var chunk [4096]byte
	n, err := sock.OS.Read(e.fd, sock.TCP, chunk[:])
	e.coming.Add(-int64(n))
	return string(chunk[:n]), err != nil && !errors.Is(err, sock.ErrAgain)
}

func (e *end) closeWrite() {
	assert.OK(e.t, sock.OS.CloseWrite(e.fd))
	e.peer.awaitEnd()
}

func (e *end) close() {
	e.release()
	e.peer.awaitEnd()
}

func (e *end) awaitEnd() {
	if e.fd >= 0 {
		await(e.fd, pollEnd, soon)
	}
}

func (e *end) release() {
	if e.fd >= 0 {
		assert.OK(e.t, sock.OS.Close(e.fd))
		e.fd = -1
	}
}
