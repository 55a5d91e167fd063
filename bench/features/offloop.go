package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"sync"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
	"example.com/eddy/stream/netconn"
)

// offLoopRows are those in which other goroutines work with a loop.
func offLoopRows() []row {
	unit := text(64 << 10)
	viaNetconn := func(name string, c client, serve func(net.Conn)) row {
		return c.versus("netconn/"+name, "`net.Conn`", netconnServer(serve), netServer(serve))
	}
	return []row{
		remoteRow(64), remoteRow(64 << 10),
		submitRow(1), submitRow(64),
		jobRow("offload", offloadJob, 64, 1), jobRow("offload", offloadJob, 64, 16), jobRow("offload", offloadJob, 64<<10, 1),
		jobRow("defer", deferJob, 64, 1), jobRow("defer", deferJob, 64, 16), jobRow("defer", deferJob, 64<<10, 1),
		viaNetconn("echo/64", echoing(16, 64, nil), echoConn),
		viaNetconn("read/64K", uploading(nil, unit, receipt), sinkConn(unit)),
		viaNetconn("write/64K", downloading(nil, unit), unitsToConn(unit)),
	}
}

func netconnServer(serve func(net.Conn)) server {
	return func(t *trial) string {
		return t.serveLoop(eddy.Config{}, func(loop *eddy.Loop) (*stream.Server, error) {
			srv, err := stream.ListenLoop(loop, "tcp", anyPort, stream.ServerConfig{})
			if err == nil {
				go acceptAll(netconn.NewListener(srv), serve)
			}
			return srv, err
		})
	}
}

// remoteRow has four goroutines write to one connection.
func remoteRow(size int) row {
	const writers = 4
	message := text(size)
	ours := streamServer(func(s *stream.Stream) {
		remote := s.Remote()
		write := shareOut(writers, func() func() {
			return func() { assert.Must(remote.WriteContext(context.Background(), message)) }
		})
		s.SetHandler(&stream.Handler{Data: onCount(func(_ *stream.Stream, n int) { go write(n) })})
	})
	theirs := netServer(func(conn net.Conn) {
		eachCount(conn, shareOut(writers, func() func() {
			return func() { assert.Must(conn.Write(message)) }
		}))
	})
	return downloading(nil, message).versus("remote/write/"+sizeName(size), "`net.Conn.Write`", ours, theirs)
}

type digest = [sha256.Size]byte

func hashing(input []byte) func(context.Context) (digest, error) {
	return func(ctx context.Context) (digest, error) { return sha256.Sum256(input), ctx.Err() }
}

// submitRow has a small job done elsewhere, and takes its result.
func submitRow(atOnce int) row {
	input := text(64)
	expected := sha256.Sum256(input)
	return row{
		name: fmt.Sprintf("submit/%d-at-once", atOnce), against: "a goroutine with a context, and a channel",
		eddy: func(t *trial) func(int) {
			loop, pool := t.newLoop(), assert.Must(eddy.NewPool(eddy.PoolConfig{}))
			work := hashing(input)
			return t.shareOutOn(loop, atOnce, func(done func()) {
				must(eddy.Submit(t.ctx, loop, pool, work, func(sum digest, err error) {
					must(err)
					want(sum, expected)
					done()
				}))
			})
		},
		standard: func(t *trial) func(int) {
			results := make(chan digest, atOnce)
			return func(n int) {
				for begun, finished := 0, 0; finished < n; finished++ {
					for ; begun < min(n, finished+atOnce); begun++ {
						ctx, cancel := context.WithCancel(t.ctx)
						go func() {
							defer cancel()
							must(ctx.Err())
							results <- sha256.Sum256(input)
						}()
					}
					want(<-results, expected)
				}
			}
		},
	}
}

// A job hashes input off the loop, and answers with the sum.
type job func(s *stream.Stream, input []byte)

var jobPool = sync.OnceValue(func() *eddy.Pool { return assert.Must(eddy.NewPool(eddy.PoolConfig{})) })

func offloadJob(s *stream.Stream, input []byte) {
	stream.Offload(s, jobPool(), hashing(input), func(sum digest, err error) {
		must(err)
		s.Write(sum[:])
	})
}

func deferJob(s *stream.Stream, input []byte) {
	reply := s.Defer()
	go func() {
		sum := sha256.Sum256(input)
		assert.Must(reply.Write(sum[:]))
		_ = reply.Close() // the client may have its answer, and be gone
	}()
}

// jobRow answers requests of a byte, which come so many at a time on each of 16 connections. Blocking
// code needs no other goroutine for that.
func jobRow(name string, start job, size, depth int) row {
	input := text(size)
	sum := sha256.Sum256(input)
	handler := &stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
		for !s.Paused() && in.Discard(1) > 0 {
			start(s, input)
		}
	}}
	ours := streamServer(func(s *stream.Stream) { s.SetHandler(handler) })
	theirs := netServer(func(conn net.Conn) {
		r := bufio.NewReader(conn)
		for _, err := r.ReadByte(); err == nil; _, err = r.ReadByte() {
			sum := sha256.Sum256(input)
			assert.Must(conn.Write(sum[:]))
		}
	})
	c := asking(16, nil, make([]byte, depth), bytes.Repeat(sum[:], depth))
	r := c.versus(fmt.Sprintf("%s/hash-%s/%d-at-once", name, sizeName(size), depth), "the connection's goroutine", ours, theirs)
	r.parts = depth
	return r
}
