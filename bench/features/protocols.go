package main

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
)

// asking returns a client that keeps one request under way on each of its connections.
func asking(conns int, config *tls.Config, request, reply []byte) client {
	return func(t *trial, address string) func(int) {
		return shareOut(conns, func() func() { return asker(t.dial(address, config), request, reply) })
	}
}

func asker(conn io.ReadWriter, request, reply []byte) func() {
	got := make([]byte, len(reply))
	return func() {
		assert.Must(conn.Write(request))
		assert.Must(io.ReadFull(conn, got))
		wantBytes(got, reply)
	}
}

func echoing(conns, size int, config *tls.Config) client {
	return asking(conns, config, text(size), text(size))
}

var echoHandler = &stream.Handler{Data: func(s *stream.Stream, in stream.Input) { in.Forward(s, in.Len()) }}

func echoStream(s *stream.Stream) { s.SetHandler(echoHandler) }

func echoConn(conn net.Conn) { copyPlainly(conn, conn) }

// copyPlainly keeps io.Copy from splicing, which is slower for small messages. It ends as the client leaves.
func copyPlainly(w io.Writer, r io.Reader) {
	_, _ = io.Copy(struct{ io.Writer }{w}, struct{ io.Reader }{r})
}

// uploading returns a client that sends its requests without waiting, and then reads the replies.
func uploading(config *tls.Config, request, reply []byte) client {
	return func(t *trial, address string) func(int) {
		conn, replies := t.dial(address, config), newChecker(reply)
		return func(n int) {
			for range n {
				assert.Must(conn.Write(request))
			}
			replies.expect(conn, n)
		}
	}
}

// A sink checks what it is given, and writes a receipt for each unit.
type sink struct {
	*checker
	replies io.Writer
}

var receipt = []byte("!")

func (s sink) Write(p []byte) (int, error) {
	before := s.total / s.unit
	_, _ = s.checker.Write(p)
	for range s.total/s.unit - before {
		assert.Must(s.replies.Write(receipt))
	}
	return len(p), nil
}

func sinkStream(unit []byte) func(*stream.Stream) {
	return func(s *stream.Stream) { s.SetHandler(copyingTo(sink{newChecker(unit), s})) }
}

func sinkConn(unit []byte) func(net.Conn) {
	return func(conn net.Conn) { copyPlainly(sink{newChecker(unit), conn}, conn) }
}

func copyingTo(w io.Writer) *stream.Handler {
	return &stream.Handler{Data: func(_ *stream.Stream, in stream.Input) {
		for in.Len() > 0 {
			in.Discard(assert.Must(w.Write(in.Front())))
		}
	}}
}

// downloading returns a client that sends a count, in eight bytes, and gets so many units.
func downloading(config *tls.Config, unit []byte) client {
	return func(t *trial, address string) func(int) {
		conn, units := t.dial(address, config), newChecker(unit)
		return func(n int) {
			must(binary.Write(conn, binary.BigEndian, uint64(n)))
			units.expect(conn, n)
		}
	}
}

func onCount(fn func(s *stream.Stream, n int)) func(*stream.Stream, stream.Input) {
	return func(s *stream.Stream, in stream.Input) {
		if p := in.Next(8); p != nil {
			fn(s, int(binary.BigEndian.Uint64(p)))
		}
	}
}

func eachCount(conn net.Conn, fn func(n int)) {
	for n := uint64(0); binary.Read(conn, binary.BigEndian, &n) == nil; {
		fn(int(n))
	}
}

// sourceStream answers a count with so many calls of write, at the pace of the client.
func sourceStream(write func(*stream.Stream)) func(*stream.Stream) {
	return func(s *stream.Stream) {
		left := 0
		produce := func(s *stream.Stream) {
			for ; left > 0 && !s.Full(); left-- {
				write(s)
			}
		}
		s.SetHandler(&stream.Handler{Drained: produce, Data: onCount(func(s *stream.Stream, n int) {
			left = n
			produce(s)
		})})
	}
}

func sourceConn(write func(net.Conn)) func(net.Conn) {
	return func(conn net.Conn) {
		eachCount(conn, func(n int) {
			for range n {
				write(conn)
			}
		})
	}
}

func unitsToStream(unit []byte) func(*stream.Stream) {
	return sourceStream(func(s *stream.Stream) { s.Write(unit) })
}

func unitsToConn(unit []byte) func(net.Conn) {
	return sourceConn(func(conn net.Conn) { assert.Must(conn.Write(unit)) })
}

// A layer makes servers of what they do with a stream or a connection.
type layer struct {
	name, against string
	tls           *tls.Config // the client's
	stream        func(accept func(*stream.Stream)) server
	conn          func(serve func(net.Conn)) server
}

// rows returns a layer's rows for small messages, and for bulk data each way.
func (l layer) rows() []row {
	unit := text(64 << 10)
	return []row{
		echoing(16, 64, l.tls).versus(l.name+"/echo/64", l.against, l.stream(echoStream), l.conn(echoConn)),
		uploading(l.tls, unit, receipt).versus(l.name+"/read/64K", l.against, l.stream(sinkStream(unit)), l.conn(sinkConn(unit))),
		downloading(l.tls, unit).versus(l.name+"/write/64K", l.against, l.stream(unitsToStream(unit)), l.conn(unitsToConn(unit))),
	}
}
