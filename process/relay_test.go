package process_test

import (
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/process"
	"example.com/eddy/stream"
)

// serve gives a child a TCP connection as its input and output, and returns the other end.
func (r *rig) serve(steps string) (*run, *streamtest.End) {
	client, server := r.Connect(streamtest.TCP, stream.Config{})
	c := r.start(steps, process.Config{Stdin: new(stream.Handler), Stdout: new(stream.Handler)})
	stream.StartRelay(server.Stream, c.Stdin, stream.RelayConfig{OneWay: true})
	stream.StartRelay(c.Stdout, server.Stream, stream.RelayConfig{OneWay: true})
	return c, client
}

func TestRelaysGiveAChildAConnection(t *testing.T) {
	c, client := newRig(t).serve("cat")
	client.Write(pattern(2 << 20))
	client.CloseWrite()
	client.AwaitBytes(pattern(2 << 20))
	client.AwaitClosed(nil)
	assert.OK(t, c.await())
}

func TestRelayDeliversTheOutputOfAChildThatLeavesItsInputUnread(t *testing.T) {
	for _, unread := range []int{0, 1000, 4 << 20} {
		c, client := newRig(t).serve("pattern=1000000")
		client.Write(pattern(unread))
		client.AwaitBytes(pattern(1000000))
		client.Await("eof")
		assert.OK(t, c.await())
	}
}

func TestClientThatLeavesBreaksTheChildsPipe(t *testing.T) {
	c, client := newRig(t).serve("flood")
	client.Await("data")
	client.Abort(nil)
	assert.Equal(t, "it failed, and did not give up by itself", c.await() != nil && c.status.ExitCode != 99, true)
}
