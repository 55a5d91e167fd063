// Package tlsstream runs TLS over any stream, with package crypto/tls.
//
// The result is a stream like any other. It is connected once the handshake is done, and output
// waits until then. Close, CloseWrite and the default close send the close notice (close_notify), and
// the peer's close notice is end of file. An abort, a panic, or the loop closing under an open stream
// sends none. A failed handshake sends its alert; a bad record after that resets the connection. The
// peer's alert is the stream's error even if a write has failed or the stream was closing. Counts of
// buffered or unsent bytes include the overhead of those already encrypted.
//
// # Goroutines
//
// The package's functions and methods belong to the loop's goroutine.
//
// A handshake runs on a goroutine of its own, so its cryptography does not hold up the loop. A server
// starts that only when the client's first record is in, and it ends with the handshake. The
// callbacks of a [tls.Config] run there: they may block, and must not use the loop or its streams.
// If one panics, the stream ends with an [*eddy.PanicError]. The exception is a TLS 1.3 client's
// session cache, which is given its tickets on the loop.
//
// A virtual clock does not wait for that goroutine, so in tests a handshake needs a real clock or a
// simulation. There [tls.Config.Time] is by default the loop's wall clock.
//
// # Memory
//
// A handshake reads no further ahead than one read of the lower stream, and crypto/tls bounds its
// messages. An established stream holds no buffer but those inside its [tls.Conn], which grow to
// fit the largest record received, and do not count against [stream.Config.MaxLoopMemory].
package tlsstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/env"
	"example.com/eddy/stream"
)

// Why a stream ended, besides the errors of crypto/tls and of package stream.
var (
	// ErrTruncated means that the peer may have had more to say. It matches [io.ErrUnexpectedEOF].
	ErrTruncated = fmt.Errorf("tlsstream: the connection ended without a close notice: %w", io.ErrUnexpectedEOF)

	// ErrHandshakeTimeout matches [os.ErrDeadlineExceeded].
	ErrHandshakeTimeout = fmt.Errorf("tlsstream: no handshake within Config.HandshakeTimeout: %w", os.ErrDeadlineExceeded)
)

// Config holds the settings that a [tls.Config] lacks. The zero value is the right one for most
// programs.
type Config struct {
	// HandshakeTimeout bounds the handshake, from when the lower stream is connected. The default
	// is 10 s.
	HandshakeTimeout time.Duration

	// AllowTruncation makes it end of file, not [ErrTruncated], when the connection ends between
	// two records without a close notice. Anyone on the path can bring that about, so it is safe
	// only for a protocol that marks the ends of its own messages.
	AllowTruncation bool
}

// DialConfig holds the settings of [Dial]. The zero value is the right one for most programs.
type DialConfig struct {
	Config

	// Transport is the configuration of the connection beneath, and so of the stream's limits.
	Transport stream.DialConfig
}

// A Stream is a stream that is carried by TLS. Its callbacks are given the embedded stream.
type Stream struct {
	*stream.Stream

	conn            *tls.Conn // nil until the handshake has input or output, and then its own until established
	transport       *bufferConn
	lower           *stream.Stream
	established     bool
	allowTruncation bool
}

// Server returns the server's side of TLS over lower, which from then on belongs to it, as with
// [stream.Stack]. Input that lower holds is taken for the start of the handshake. If Server fails,
// lower stays as it was.
func Server(lower *stream.Stream, tlsConfig *tls.Config, config Config) (*Stream, error) {
	if tlsConfig == nil || len(tlsConfig.Certificates) == 0 && tlsConfig.GetCertificate == nil && tlsConfig.GetConfigForClient == nil {
		return nil, errors.New("tlsstream: a server's tls.Config needs Certificates, GetCertificate or GetConfigForClient")
	}
	return stack(context.Background(), lower, tlsConfig, config, false)
}

// Client is like [Server], for the client's side. The server's certificate is verified against
// tlsConfig.ServerName. A configuration that allows renegotiation is refused.
func Client(lower *stream.Stream, tlsConfig *tls.Config, config Config) (*Stream, error) {
	return stack(context.Background(), lower, tlsConfig, config, true)
}

// Dial is [stream.Dial] and [Client] together. Unless tlsConfig has a ServerName, the certificate is
// verified against the host in address. A nil tlsConfig trusts the system's roots. The context
// bounds the handshake too, and no longer matters once the stream is connected.
func Dial(ctx context.Context, loop *eddy.Loop, network, address string, tlsConfig *tls.Config, config DialConfig) (*Stream, error) {
	if tlsConfig == nil || tlsConfig.ServerName == "" {
		tlsConfig = cmp.Or(tlsConfig.Clone(), new(tls.Config))
		if network != "unix" {
			tlsConfig.ServerName, _, _ = net.SplitHostPort(address) // stream.Dial reports a bad address
		}
	}
	lower, err := stream.Dial(ctx, loop, network, address, config.Transport)
	if err != nil {
		return nil, err
	}
	s, err := stack(ctx, lower, tlsConfig, config.Config, true)
	if err != nil {
		lower.Abort(err)
	}
	return s, err
}

func stack(ctx context.Context, lower *stream.Stream, tlsConfig *tls.Config, config Config, client bool) (*Stream, error) {
	s := &Stream{lower: lower, allowTruncation: config.AllowTruncation}
	if env.Of(lower.Loop()).Simulated() {
		tlsConfig = simulatedConfig(lower.Loop(), tlsConfig, client)
	}
	switch {
	case config.HandshakeTimeout < 0:
		return nil, errors.New("tlsstream: Config.HandshakeTimeout must not be negative")
	case !client:
	case tlsConfig == nil || tlsConfig.ServerName == "" && !tlsConfig.InsecureSkipVerify:
		return nil, errors.New("tlsstream: a client's tls.Config needs a ServerName to verify")
	case tlsConfig.Renegotiation != tls.RenegotiateNever:
		// It would run inside Read, on the loop, where a handshake cannot wait for the peer.
		return nil, fmt.Errorf("tlsstream: tls.Config.Renegotiation: %w", errors.ErrUnsupported)
	}
	var err error
	s.Stream, err = stream.Stack(lower, stream.Filter{
		In:         s.decrypt,
		Out:        s.encrypt,
		PeerErrors: true,
		Handshake: func(_ *stream.Stream, done func(error)) {
			s.startHandshake(ctx, tlsConfig, cmp.Or(config.HandshakeTimeout, 10*time.Second), client, done)
		},
	})
	if err != nil {
		return nil, err
	}
	stream.SetValue(s.Stream, s)
	return s, nil
}

// Of returns the TLS layer of s, or nil if it has none. That is how a callback gets at
// [Stream.ConnectionState]. The stream may be that layer itself, or any above or beneath it.
func Of(s *stream.Stream) *Stream { return stream.Value[Stream](s) }

// ConnectionState returns what the handshake negotiated, also after the stream has closed. Until the
// stream is connected it returns the zero value.
func (s *Stream) ConnectionState() tls.ConnectionState {
	s.Loop().AssertOwner("tlsstream.Stream.ConnectionState")
	if !s.established {
		return tls.ConnectionState{}
	}
	return s.conn.ConnectionState()
}
