//go:build eddydebug && linux

package faulttest

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"slices"
	"time"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
	"example.com/eddy/stream/tlsstream"
)

// A route is what lies between the two ends: one hop, or two with a relay.
type route struct {
	hops   []hop
	layers []string // from end to end, lowest first
}

type hop struct {
	network string // "tcp", "unix" or "pair"
	layers  []string
}

func (r route) uses(network string) bool {
	return slices.ContainsFunc(r.hops, func(h hop) bool { return h.network == network })
}

// mayHideReset reports whether a failure at or after from can look like end of file, as it does
// over a Unix socket unless TLS tells them apart.
func (r *run) mayHideReset(from *end) bool {
	bare := func(h hop) bool { return h.network == "unix" && !slices.Contains(h.layers, "tls") }
	return r.mayFailBecause != "" && (from.err != nil || len(r.hops) > 1) &&
		!slices.Contains(r.layers, "tls") && slices.ContainsFunc(r.hops, bare)
}

// connect chooses the route, and begins to build it.
func (r *run) connect() {
	layers := func() []string {
		return oneOf(r.random, nil, nil, nil, nil, nil, nil, nil, nil, []string{"frames"}, []string{"tls"},
			[]string{oneOf(r.random, "through", "frames"), oneOf(r.random, "through", "frames", "tls")})
	}
	for range oneOf(r.random, 1, 1, 2) {
		r.hops = append(r.hops, hop{oneOf(r.random, "tcp", "tcp", "tcp", "unix", "pair"), layers()})
	}
	if r.layers = layers(); r.chance(0.05) {
		r.layers = append(r.layers, "inBlocks")
	}
	if r.chance(0.08) { // what splicing needs would seldom come together by chance
		r.route, r.bulk = route{hops: []hop{{network: "tcp"}, {network: "tcp"}}}, 300<<10
	}
	r.note("route %v on %s", r.route, r.loop.Backend().Name)
	a, b := &end{run: r, name: "A"}, &end{run: r, name: "B"}
	a.peer, b.peer, r.ends = b, a, [2]*end{a, b}
	a.connected = r.layers == nil && r.hops[0].layers == nil && r.hops[0].network == "pair"
	b.connected = r.layers == nil && r.hops[len(r.hops)-1].layers == nil
	oneOf(r.random, a, b).replies = true
	oneOf(r.random, a, b).replies = true
	first := func(s *stream.Stream) { a.begin(r.stack(s, r.layers, true)) }
	last := func(s *stream.Stream) { b.begin(r.stack(s, r.layers, false)) }
	if len(r.hops) == 1 {
		r.join(0, first, last)
		return
	}
	r.join(0, first, func(front *stream.Stream) {
		r.join(1, func(back *stream.Stream) { r.relay(front, back) }, last)
	})
}

// join builds a hop, and hands over each of its two streams once that exists.
func (r *run) join(i int, client, server func(*stream.Stream)) {
	h := r.hops[i]
	if h.network == "pair" {
		a, b, err := stream.Pair(r.loop, r.config())
		client(r.stack(assert.Must(a, err), h.layers, true))
		server(r.stack(b, h.layers, false))
		return
	}
	original := r.listeners[h.network][i]
	ln := assert.Must(stream.AdoptListener(r.loop, original, stream.ListenConfig{Stream: r.config(), KeepOriginal: true}))
	giveUp := r.loop.After(time.Minute, func() { _ = ln.Close() })
	ln.Serve(func(s *stream.Stream) {
		giveUp.Stop()
		_ = ln.Close()
		server(r.stack(s, h.layers, false))
	})
	s := assert.Must(stream.Dial(context.Background(), r.loop, h.network, original.Addr().String(), stream.DialConfig{Stream: r.config()}))
	client(r.stack(s, h.layers, true))
}

func (r *run) config() stream.Config {
	// With no limit in reach, a close at any moment must lose nothing that it was given.
	c := stream.Config{Linger: time.Hour, CloseTimeout: time.Hour}
	if r.noAckCount {
		c.Linger = 5 * time.Minute // a reset has to wait that long
	}
	if r.chance(0.2) {
		c.MaxJobs = r.size(4)
	}
	if r.fatalFaults && r.chance(0.1) {
		r.allowFailure("a short stall limit")
		c.StallTimeout = r.delay()
	}
	if r.chance(0.3) {
		c.MaxRead, c.MaxWrite = r.bulk/50+r.size(r.bulk), r.bulk/50+r.size(r.bulk)
	}
	if r.chance(0.3) {
		c.WriteHigh = r.bulk/50 + r.size(r.bulk)
	}
	if r.fatalFaults && r.chance(0.3) {
		r.allowFailure("a limit on closing")
		c.Linger, c.CloseTimeout = r.delay(), r.delay()
	}
	if r.fatalFaults && r.chance(0.05) {
		r.allowFailure("a limit on memory")
		*oneOf(r.random, &c.MaxInput, &c.MaxOutput, &c.MaxLoopMemory) = r.size(4 * r.bulk)
	}
	r.note("config %+v", c)
	return c
}

func (r *run) relay(front, back *stream.Stream) {
	for _, s := range []*stream.Stream{front, back} {
		if r.chance(0.1) {
			r.limitRate("the relay", s)
		}
		if r.fatalFaults && r.chance(0.1) {
			r.allowFailure("a timeout in the relay")
			s.SetTimeouts(r.timeouts())
		}
		if r.fatalFaults && r.chance(0.05) {
			r.loop.After(r.delay(), func() {
				r.note("the relay aborts a stream")
				r.allowFailure("an abort in the relay")
				s.Abort(nil)
			})
		}
	}
	r.owed++
	stream.Relay(front, back, func(err error) {
		r.note("the relay is done: %v", err)
		if r.owed--; err != nil && r.mayFailBecause == "" {
			r.failf("nothing harmed the relay, yet it ended with %w", err)
		}
	})
}

func (r *run) stack(s *stream.Stream, layers []string, client bool) *stream.Stream {
	for _, layer := range layers {
		switch {
		case layer != "tls":
			s = assert.Must(stream.Stack(s, filters[layer]))
		case client:
			config := r.cert.Client()
			config.CurvePreferences = []tls.CurveID{tls.X25519} // the cheapest
			config.MaxVersion = oneOf[uint16](r.random, tls.VersionTLS12, tls.VersionTLS13, tls.VersionTLS13)
			s = assert.Must(tlsstream.Client(s, config, tlsstream.Config{})).Stream
		default:
			s = assert.Must(tlsstream.Server(s, r.cert.Server(), tlsstream.Config{})).Stream
		}
	}
	return s
}

var filters = map[string]stream.Filter{
	"through":  {},
	"frames":   {In: unframe, Out: frame},
	"inBlocks": {Out: inBlocks},
}

func frame(dst, src *buffer.Buffer, room int, _ stream.Mode) error {
	if n := min(src.Len(), room, 3000); n > 0 {
		dst.Write(binary.BigEndian.AppendUint16(nil, uint16(n)))
		src.MoveTo(dst, n)
	}
	return nil
}

func unframe(dst, src *buffer.Buffer, _ int, _ stream.Mode) error {
	header, ok := src.Contiguous(2)
	if !ok || src.Len() < 2+int(binary.BigEndian.Uint16(header)) {
		return stream.ErrNeedMore
	}
	n := int(binary.BigEndian.Uint16(header))
	src.Discard(2)
	src.MoveTo(dst, n)
	return nil
}

// inBlocks passes bytes on in blocks, as a compressor might.
func inBlocks(dst, src *buffer.Buffer, _ int, mode stream.Mode) error {
	const block = 512
	if src.Len() < block && mode == stream.Normal {
		return stream.ErrNeedMore
	}
	src.MoveTo(dst, block)
	return nil
}
