package eddy_test

import (
	"io"
	"net"
	"os"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
)

// inChildWithOneP reports whether this is the child. If not, it has run the test in one. The
// parent enforces the timeout, because a child that is starved cannot.
func inChildWithOneP(t *testing.T) bool {
	const mark = "EDDY_TEST_ONE_P"
	if os.Getenv(mark) != "" {
		return true
	}
	// With no test timeout and no collector, nothing but the loop wakes the runtime.
	child := proctest.Command(t, "-test.run=^"+t.Name()+"$", "-test.timeout=0")
	// The environment is this one, so that the child runs the tests and not a role.
	child.Env = append(os.Environ(), mark+"=1", "GOMAXPROCS=1", "GOGC=off", "GORACE=atexit_sleep_ms=0")
	if output, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}

// idleThenBusy lets the process go idle, then calls begin and keeps the loop busy until it is
// stopped. The busy loop makes no system call of its own, as that would wake the runtime.
func idleThenBusy(t *testing.T, loop *eddy.Loop, begin func()) {
	var busy eddy.Timer
	busy.Init(loop, func() { busy.Start(0) })
	loop.After(100*ms, func() {
		busy.Start(0)
		begin()
	})
	assert.ErrorIs(t, loop.Run(noDeadline), eddy.ErrStopped)
}

func TestBusyLoopLetsASleepingGoroutineRun(t *testing.T) {
	if !inChildWithOneP(t) {
		return
	}
	loop := newFastLoop(t, eddy.Config{})
	idleThenBusy(t, loop, func() {
		go func() {
			for range 3 {
				time.Sleep(ms)
			}
			loop.Remote().Stop()
		}()
	})
}

func TestBusyLoopLetsANetworkGoroutineRun(t *testing.T) {
	if !inChildWithOneP(t) {
		return
	}
	loop := newFastLoop(t, eddy.Config{})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	assert.OK(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	assert.OK(t, err)
	defer client.Close()
	server, err := listener.Accept()
	assert.OK(t, err)
	defer server.Close()

	begin := make(chan struct{})
	go func() {
		<-begin
		client.Close()
	}()
	go func() {
		_, err := server.Read(make([]byte, 1))
		assert.ErrorIs(t, err, io.EOF)
		loop.Remote().Stop()
	}()
	idleThenBusy(t, loop, func() { close(begin) })
}
