//go:build unix

package stream_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// onDescriptor calls f with the descriptor of c, whose mode it leaves alone.
func onDescriptor(t *testing.T, c syscall.Conn, f func(fd int)) {
	raw, err := c.SyscallConn()
	assert.OK(t, err)
	assert.OK(t, raw.Control(func(fd uintptr) { f(int(fd)) }))
}

func isOptionOn(t *testing.T, fd, level, option int) bool {
	value, err := unix.GetsockoptInt(fd, level, option)
	assert.OK(t, err)
	return value != 0
}

func hasFlag(t *testing.T, fd, command, flag int) bool {
	flags, err := unix.FcntlInt(uintptr(fd), command, 0)
	assert.OK(t, err)
	return flags&flag != 0
}

func TestAcceptedSocketIsTuned(t *testing.T) {
	r := newRig(t)
	original, err := net.Listen("tcp", "127.0.0.1:0")
	assert.OK(t, err)
	dialNet(t, original.Addr()) // before the options are set
	adopted, err := stream.AdoptListener(r.Loop, original, stream.ListenConfig{})
	assert.OK(t, err)
	quiet := listen(r, "tcp", stream.ListenConfig{Stream: stream.Config{KeepAlive: -1}})
	for _, ln := range []*stream.Listener{listen(r, "tcp", stream.ListenConfig{}), quiet, adopted} {
		if ln != adopted {
			dialNet(t, ln.Addr())
		}
		accepted := serveCounting(ln, nil)
		awaitAccepts(r, accepted, 1)
		fd := stream.Descriptor((*accepted)[0])
		assert.Equal(t, "non-blocking", hasFlag(t, fd, unix.F_GETFL, unix.O_NONBLOCK), true)
		assert.Equal(t, "close-on-exec", hasFlag(t, fd, unix.F_GETFD, unix.FD_CLOEXEC), true)
		assert.Equal(t, "no-delay", isOptionOn(t, fd, unix.IPPROTO_TCP, unix.TCP_NODELAY), true)
		assert.Equal(t, "keep-alive", isOptionOn(t, fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE), ln != quiet)
	}
}

func TestConnectionResetInTheBacklogIsNoError(t *testing.T) {
	r := newRig(t)
	ln := listen(r, "tcp", stream.ListenConfig{OnError: func(err error) { t.Error(err) }})
	gone := dialNet(t, ln.Addr()).(*net.TCPConn)
	assert.OK(t, gone.SetLinger(0))
	assert.OK(t, gone.Close())
	fmt.Fprint(dialNet(t, ln.Addr()), "alive")
	heard := false
	ln.Serve(func(s *stream.Stream) {
		s.SetHandler(&stream.Handler{Data: func(*stream.Stream, stream.Input) { heard = true }})
	})
	r.Until("the second client", func() bool { return heard })
}

// withoutDescriptors runs f while the process can open nothing.
func withoutDescriptors(t *testing.T, f func()) {
	var old syscall.Rlimit
	assert.OK(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &old))
	low := old
	low.Cur = 256 // not zero: poll refuses more descriptors than the limit
	assert.OK(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &low))
	defer func() { assert.OK(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &old)) }()
	for {
		filler, err := os.Open(os.DevNull)
		if err != nil {
			break
		}
		defer filler.Close()
	}
	f()
}

func TestListenerOutOfDescriptorsReportsOnceRestsAndResumes(t *testing.T) {
	r, clock := newVirtualRig(t)
	var errs []error
	ln := listen(r, "unix", stream.ListenConfig{OnError: func(err error) { errs = append(errs, err) }})
	a, b := r.Connect(streamtest.Pair, stream.Config{})
	accepted := serveCounting(ln, nil)
	for outage := 1; outage <= 2; outage++ {
		dialNet(t, ln.Addr())
		withoutDescriptors(t, func() {
			start, before := clock.Elapsed(), r.Iterations()
			r.Until("a second to pass", func() bool { return clock.Elapsed() >= start+time.Second })
			if n := r.Iterations() - before; n < 10 || n > 40 {
				t.Errorf("%d iterations in a second, want a few for each of ten tries", n)
			}
			b.Forget()
			a.WriteString("served")
			b.AwaitText("served")
		})
		assert.Equal(t, "the reports", len(errs), outage)
		assert.ErrorIs(t, errs[len(errs)-1], syscall.EMFILE)
		if runtime.GOOS == "darwin" {
			dialNet(t, ln.Addr()) // it drops a connection that it has no descriptor for
		}
		awaitAccepts(r, accepted, outage)
	}
}

func TestAddressIsReusedUnlessRefused(t *testing.T) {
	r := newRig(t)
	e, peer := acceptNet(r, stream.Config{})
	e.Close() // the side that closes first is the one that winds down
	r.Settle()
	_, err := io.ReadAll(peer)
	assert.OK(t, err)
	assert.OK(t, peer.Close())
	e.AwaitClosed(nil)
	address := peer.RemoteAddr().String()
	_, err = stream.Listen(r.Loop, "tcp", address, stream.ListenConfig{NoReuseAddr: true})
	assert.ErrorIs(t, err, syscall.EADDRINUSE)
	_, err = stream.Listen(r.Loop, "tcp", address, stream.ListenConfig{})
	assert.OK(t, err)
}

func TestListenerIsHandedOnWithItsClientsAndItsFile(t *testing.T) {
	r := newRig(t)
	old := listen(r, "unix", stream.ListenConfig{})
	dialNet(t, old.Addr())
	f, err := old.File()
	assert.OK(t, err)
	defer f.Close()
	assert.Equal(t, "non-blocking once os/exec has asked for the number", hasFlag(t, int(f.Fd()), unix.F_GETFL, unix.O_NONBLOCK), true)
	assert.OK(t, old.Close())

	inherited, err := net.FileListener(f)
	assert.OK(t, err)
	ln, err := stream.AdoptListener(r.Loop, inherited, stream.ListenConfig{})
	assert.OK(t, err)
	dialNet(t, old.Addr())
	awaitAccepts(r, serveCounting(ln, nil), 2)
}

func TestHolderThatMakesAListenerBlockingDoesNotBlockTheLoop(t *testing.T) {
	r := newRig(t)
	original, err := net.Listen("tcp", "127.0.0.1:0")
	assert.OK(t, err)
	fromNet, err := original.(*net.TCPListener).File()
	assert.OK(t, err)
	adopted, err := stream.AdoptListener(r.Loop, original, stream.ListenConfig{})
	assert.OK(t, err)
	own := listen(r, "tcp", stream.ListenConfig{})
	exported, err := own.File()
	assert.OK(t, err)
	var fromControl *os.File
	controlled := listen(r, "tcp", stream.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) { fromControl = os.NewFile(uintptr(assert.Must(unix.Dup(int(fd)))), "duplicate") })
	}})
	for ln, f := range map[*stream.Listener]*os.File{adopted: fromNet, own: exported, controlled: fromControl} {
		block := func() { assert.OK(t, unix.SetNonblock(int(f.Fd()), false)) }
		block()
		dialNet(t, ln.Addr())
		awaitAccepts(r, serveCounting(ln, block), 1)

		block()
		again, err := ln.File()
		assert.OK(t, err)
		assert.Equal(t, "whether the listener is handed on blocking", isBlocking(t, again), false)
		assert.OK(t, errors.Join(f.Close(), again.Close()))
	}
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func TestClosingAListenerSparesItsSuccessorsFile(t *testing.T) {
	r := newRig(t)
	old := listen(r, "unix", stream.ListenConfig{})
	name := old.Addr().String()
	assert.OK(t, os.Remove(name))
	successor, err := stream.Listen(r.Loop, "unix", name, stream.ListenConfig{})
	assert.OK(t, err)
	assert.OK(t, old.Close())
	dialNet(t, successor.Addr())
	assert.OK(t, successor.Close())
	assert.Equal(t, "whether the file is left", exists(name), false)
}

func TestListenerRemovesItsOwnFileAfterAChangeOfDirectory(t *testing.T) {
	r, first := newRig(t), t.TempDir()
	t.Chdir(first)
	ln, err := stream.Listen(r.Loop, "unix", "s", stream.ListenConfig{})
	assert.OK(t, err)
	t.Chdir(t.TempDir())
	assert.OK(t, os.WriteFile("s", nil, 0o600))
	assert.OK(t, ln.Close())
	assert.Equal(t, "whether the other file is left", exists("s"), true)
	assert.Equal(t, "whether the socket's file is left", exists(filepath.Join(first, "s")), false)
}
