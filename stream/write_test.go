package stream_test

import (
	"fmt"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

func TestRecordsKeepTheirOrderThroughATinySendBuffer(t *testing.T) {
	r := newFastRig(t, eddy.Config{})
	far, conn := acceptNet(r, stream.Config{})
	assert.OK(t, conn.SetWriteBuffer(1))
	near := adopt(r, conn)
	var want []byte
	writeRecord := func() {
		record := fmt.Appendf(nil, "%0500d", len(want))
		want = append(want, record...)
		near.Write(record)
	}
	near.OnData = func(in stream.Input) {
		near.Take(in.Len())
		writeRecord()
	}
	far.Pause(stream.Reading)
	for i := range 400 {
		assert.OK(t, r.Remote().Post(writeRecord))
		far.Write(streamtest.Noise(100 * (i + 1))[100*i:])
		near.AwaitBytes(streamtest.Noise(100 * (i + 1)))
	}
	r.Settle()
	far.Resume(stream.Reading)
	far.AwaitBytes(want)
}
