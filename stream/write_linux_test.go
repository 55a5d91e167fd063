package stream_test

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
)

func TestWritesOfOneCallbackLeaveInOneCall(t *testing.T) {
	r := newRig(t)
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_DIRECT|unix.O_NONBLOCK|unix.O_CLOEXEC); err != nil {
		t.Skipf("no pipes that keep the boundaries of writes: %v", err)
	}
	defer unix.Close(fds[0])
	e := adopt(r, os.NewFile(uintptr(fds[1]), "pipe"))
	r.After(0, func() {
		var body buffer.Buffer
		body.AppendRef(streamtest.Noise(3000), nil)
		e.WriteString("head")
		e.Flush()
		e.WriteBuffer(&body)
		e.WriteString("tail")
	})
	assert.OK(t, r.RunOnce(t.Context()))
	n, err := unix.Read(fds[0], make([]byte, 4096))
	assert.OK(t, err)
	assert.Equal(t, "the size of the first write", n, 3008)
}
