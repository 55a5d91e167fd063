//go:build eddydebug

package faulttest

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/eddy"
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
	remote  bool // it leads to another host
}

func (r route) uses(network string) bool {
	return slices.ContainsFunc(r.hops, func(h hop) bool { return h.network == network })
}

func (r *run) randomRoute() (chosen route) {
	if r.chance(0.05) { // what splicing needs would seldom come together by chance
		return r.spliceRoute()
	}
	layers := func() []string {
		if r.chance(0.8) {
			return nil
		}
		return oneOf(r.random, []string{"frames"}, []string{"frames"}, []string{"tls"},
			[]string{oneOf(r.random, "through", "frames"), oneOf(r.random, "through", "frames", "tls")})
	}
	for range oneOf(r.random, 1, 1, 2) {
		network := oneOf(r.random, "tcp", "tcp", "tcp", "unix", "pair")
		chosen.hops = append(chosen.hops, hop{network, layers(), network == "tcp" && r.chance(0.6)})
	}
	if chosen.layers = layers(); r.chance(0.05) {
		chosen.layers = append(chosen.layers, "inBlocks")
	}
	return chosen
}

func (r *run) spliceRoute() route {
	r.bulk = 300 << 10
	return route{hops: []hop{{network: "tcp", remote: r.chance(0.5)}, {network: "tcp"}}}
}

// A streamRun is a run of two ends, and what joins them.
type streamRun struct {
	*run
	route
	ends    [2]*end
	nodes   []*node // hop i leads from the one at i to the next, which may be the same
	running int
}

// A node is one host of a streamRun.
type node struct {
	name  string
	loop  *eddy.Loop
	group *stream.RateGroup
}

// runStreams reports whether both ends received every byte, and closed without an error.
func (r *run) runStreams(chosen route) bool {
	sr := &streamRun{run: r, route: chosen, nodes: []*node{{name: "host0"}}}
	r.note("route %v", chosen)
	for i, h := range chosen.hops {
		next := sr.nodes[i]
		if h.remote {
			next = &node{name: fmt.Sprint("host", i+1)}
		}
		sr.nodes = append(sr.nodes, next)
	}
	a, b := &end{streamRun: sr, node: sr.nodes[0], name: "A"}, &end{streamRun: sr, node: sr.nodes[len(sr.hops)], name: "B"}
	a.peer, b.peer, sr.ends = b, a, [2]*end{a, b}
	a.connected = sr.layers == nil && sr.hops[0].layers == nil && sr.hops[0].network == "pair"
	b.connected = sr.layers == nil && sr.hops[len(sr.hops)-1].layers == nil
	oneOf(r.random, a, b).replies = true
	oneOf(r.random, a, b).replies = true
	for _, n := range slices.Backward(slices.Compact(slices.Clone(sr.nodes))) {
		sr.running++
		r.addHost(n.name, func(loop *eddy.Loop) error { return sr.runNode(n, loop) })
	}
	r.finish(nil, func() bool { return sr.running == 0 })
	sr.checkOutcome()
	return a.eof && b.eof && a.err == nil && b.err == nil && a.got == len(b.sent) && b.got == len(a.sent)
}

func (r *streamRun) runNode(n *node, loop *eddy.Loop) error {
	n.loop = loop
	for i, h := range r.hops {
		if r.nodes[i+1] == n && h.network != "pair" {
			r.listen(i)
		}
	}
	if n == r.nodes[0] {
		r.dial(0, func(s *stream.Stream) { r.ends[0].begin(r.stack(s, r.layers, true)) })
	}
	err := runPastFailedPolls(loop.Run)
	for _, e := range r.ends {
		if err == nil && e.node == n && e.s != nil && !e.closed {
			r.failf("the loop ended before %s had closed", e)
		}
	}
	assert.OK(r.t, loop.Close())
	r.running--
	return err
}

// address returns that of hop i. For a Unix socket it is just a name.
func (r *streamRun) address(i int) string { return fmt.Sprint(r.nodes[i+1].name, ":", 1+i) }

func (r *streamRun) listen(i int) {
	loop := r.nodes[i+1].loop
	ln := assert.Must(stream.Listen(loop, r.hops[i].network, r.address(i), stream.ListenConfig{Stream: r.config()}))
	giveUp := loop.After(time.Minute, func() { _ = ln.Close() })
	ln.Serve(func(s *stream.Stream) {
		giveUp.Stop()
		_ = ln.Close()
		r.accepted(i, s)
	})
}

// dial begins hop i, and gives its near stream to client.
func (r *streamRun) dial(i int, client func(*stream.Stream)) {
	h, loop := r.hops[i], r.nodes[i].loop
	if h.network != "pair" {
		s := assert.Must(stream.Dial(context.Background(), loop, h.network, r.address(i), stream.DialConfig{Stream: r.config()}))
		client(r.stack(s, h.layers, true))
		return
	}
	near, far, err := stream.Pair(loop, r.config())
	client(r.stack(assert.Must(near, err), h.layers, true))
	r.accepted(i, far)
}

// accepted takes the far stream of hop i.
func (r *streamRun) accepted(i int, s *stream.Stream) {
	if s = r.stack(s, r.hops[i].layers, false); i == len(r.hops)-1 {
		r.ends[1].begin(r.stack(s, r.layers, false))
	} else {
		r.dial(i+1, func(back *stream.Stream) { r.relay(r.nodes[i+1], s, back) })
	}
}

func (r *streamRun) checkOutcome() {
	r.checkReleased()
	for _, e := range r.ends {
		r.arrived += int64(e.got)
		r.needHarm(e, e.err)
		switch {
		case e.s != nil && !e.closed:
			r.failf("%s was never told Closed", e)
		case r.mayFailBecause == "" && e.s == nil:
			r.failf("nothing harmed %s, yet it never began", e)
		case e.s != nil && e.err == nil && !e.eof && !e.closing:
			r.failf("%s closed without an error, an end of file or a call of Close", e)
		case e.eof && e.peer.s == nil && !r.uses("unix"):
			r.failf("%s saw end of file from a peer that was never accepted", e)
		case e.eof && e.got < len(e.peer.sent) && !r.mayHideReset(e.peer):
			r.failf("%s saw end of file after %d of %d bytes", e, e.got, len(e.peer.sent))
		}
	}
}

// mayHideReset reports whether a failure at or after from can look like end of file, as it does
// over a Unix socket unless TLS tells them apart.
func (r *streamRun) mayHideReset(from *end) bool {
	bare := func(h hop) bool { return h.network == "unix" && !slices.Contains(h.layers, "tls") }
	return r.mayFailBecause != "" && (from.err != nil || len(r.hops) > 1) &&
		!slices.Contains(r.layers, "tls") && slices.ContainsFunc(r.hops, bare)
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

func (r *run) relay(n *node, front, back *stream.Stream) {
	for _, s := range []*stream.Stream{front, back} {
		if r.chance(0.1) {
			r.limitRate(n, "the relay", s)
		}
		if r.fatalFaults && r.chance(0.1) {
			r.allowFailure("a timeout in the relay")
			s.SetTimeouts(r.timeouts())
		}
		if r.fatalFaults && r.chance(0.05) {
			n.loop.After(r.delay(), func() {
				r.note("the relay aborts a stream")
				r.allowFailure("an abort in the relay")
				s.Abort(nil)
			})
		}
	}
	r.owed++
	stream.Relay(front, back, func(err error) {
		r.note("the relay is done: %v", err)
		r.owed--
		r.needHarm("the relay", err)
		r.spliceFailedTwice = r.spliceFailedTwice || err != nil && strings.HasPrefix(err.Error(), "splice: read:")
	})
}

func (r *run) stack(s *stream.Stream, layers []string, client bool) *stream.Stream {
	for _, layer := range layers {
		switch {
		case layer != "tls":
			s = assert.Must(stream.Stack(s, filters[layer]))
		case client:
			s = assert.Must(tlsstream.Client(s, r.clientTLS(), tlsstream.Config{})).Stream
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
