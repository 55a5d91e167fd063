package tlsstream_test

import (
	"crypto/tls"
	"testing"

	"example.com/eddy/eddytest/sim"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/stream/tlsstream"
)

// In a simulation the abort and the handshake's result are sure to reach the loop in one batch of posts.
func TestAbortJustBeforeTheHandshakeSucceeds(t *testing.T) {
	r := streamtest.NewRig(t, sim.New(t, sim.Config{}).AddHost("host", sim.HostConfig{}, nil).NewLoop())
	near, far := streamtest.SimulatedTCP.Connect(t, r.Loop, stream.Config{})
	assert.Must(tlsstream.Server(far, cert.Server(), tlsstream.Config{}))
	var client *streamtest.End
	config := cert.Client()
	config.VerifyConnection = func(tls.ConnectionState) error { return r.Remote().Post(func() { client.Abort(nil) }) }
	client = r.Watch(assert.Must(tlsstream.Client(near, config, tlsstream.Config{})).Stream)
	client.AwaitClosed(stream.ErrAborted)
}
