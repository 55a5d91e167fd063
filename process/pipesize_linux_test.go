package process_test

import (
	"testing"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/process"
	"example.com/eddy/stream"
)

func TestOnlyAFewChildrenGetALargePipe(t *testing.T) {
	r, large := newRig(t), 0
	for range 10 {
		c := r.start("", process.Config{Stdout: new(stream.Handler)})
		file, _, err := c.Stdout.Detach()
		assert.OK(t, err)
		if assert.Must(unix.FcntlInt(file.Fd(), unix.F_GETPIPE_SZ, 0)) == 256<<10 {
			large++
		}
		assert.OK(t, file.Close())
		defer func() { assert.OK(t, c.await()) }()
	}
	assert.Equal(t, "large pipes", large, 4)
}
