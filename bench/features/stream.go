package main

import (
	"crypto/aes"
	"crypto/cipher"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
)

func streamRows() []row {
	plain := layer{name: "stream", against: "`net.Conn`", stream: streamServer, conn: netServer}
	rows := slices.Concat(plain.rows(), filtered.rows(), limited.rows())
	rows = append(rows, pairRow(64), pairRow(64<<10), fileRow(4<<10), fileRow(4<<20))
	for _, backend := range []string{"poll", "select"} {
		for _, conns := range []int{4, 200} {
			rows = append(rows, echoing(conns, 64, nil).versus(backend+"/echo/"+strconv.Itoa(conns)+"-connections", "`net.Conn`",
				backendServer(backend, echoStream), netServer(echoConn)))
		}
	}
	return rows
}

// twice is a cipher that undoes itself, so that a filter does real work and the client needs none.
type twice [2]cipher.Stream

func newTwice() twice {
	zeros := make([]byte, aes.BlockSize)
	block := assert.Must(aes.NewCipher(zeros))
	return twice{cipher.NewCTR(block, zeros), cipher.NewCTR(block, zeros)}
}

func (c twice) XORKeyStream(dst, src []byte) {
	c[0].XORKeyStream(dst, src)
	c[1].XORKeyStream(dst[:len(src)], dst[:len(src)])
}

func (c twice) filter(dst, src *buffer.Buffer, room int, _ stream.Mode) error {
	p := src.Front()
	p = p[:min(len(p), room)]
	c.XORKeyStream(dst.Reserve(len(p)), p)
	return dst.Commit(src.Discard(len(p)))
}

// A wrappedConn reads and writes through something else.
type wrappedConn struct {
	net.Conn
	r io.Reader
	w io.Writer
}

func (c wrappedConn) Read(p []byte) (int, error)  { return c.r.Read(p) }
func (c wrappedConn) Write(p []byte) (int, error) { return c.w.Write(p) }

var filtered = layer{
	name: "filter", against: "`cipher.StreamReader` and `StreamWriter`",
	stream: func(accept func(*stream.Stream)) server {
		return streamServer(func(s *stream.Stream) {
			accept(assert.Must(stream.Stack(s, stream.Filter{In: newTwice().filter, Out: newTwice().filter})))
		})
	},
	conn: func(serve func(net.Conn)) server {
		return netServer(func(conn net.Conn) {
			serve(wrappedConn{conn, cipher.StreamReader{S: newTwice(), R: conn}, cipher.StreamWriter{S: newTwice(), W: conn}})
		})
	},
}

// highRate is never reached, so that the rows show what it costs to keep the account.
var highRate = stream.Rate{Bytes: 1 << 30, Tick: 10 * time.Millisecond, MaxTransfer: 64 << 10}

// A bucket is the usual token bucket of blocking code.
type bucket struct {
	mu     sync.Mutex
	tokens float64
	last   time.Time
}

func (b *bucket) take(n int, err error) (int, error) {
	perSecond := float64(highRate.Bytes) / highRate.Tick.Seconds()
	b.mu.Lock()
	now := time.Now()
	b.tokens = min(b.tokens+now.Sub(b.last).Seconds()*perSecond, float64(highRate.Bytes)) - float64(n)
	b.last = now
	wait := time.Duration(-b.tokens / perSecond * float64(time.Second))
	b.mu.Unlock()
	time.Sleep(wait)
	return n, err
}

type limitedConn struct {
	net.Conn
	in, out *bucket
}

func (c limitedConn) Read(p []byte) (int, error)  { return c.in.take(c.Conn.Read(p)) }
func (c limitedConn) Write(p []byte) (int, error) { return c.out.take(c.Conn.Write(p)) }

var limited = layer{
	name: "rate", against: "a token bucket with a mutex",
	stream: func(accept func(*stream.Stream)) server {
		var group *stream.RateGroup
		return streamServer(func(s *stream.Stream) {
			if group == nil {
				group = stream.NewRateGroup(s.Loop())
				must(group.SetRate(stream.Reading|stream.Writing, highRate))
			}
			s.SetRateGroup(group)
			accept(s)
		})
	},
	conn: func(serve func(net.Conn)) server {
		var in, out bucket
		return netServer(func(conn net.Conn) { serve(limitedConn{conn, &in, &out}) })
	},
}

// pairRow sends a message through memory and back.
func pairRow(size int) row {
	message := text(size)
	return row{
		name: "pair/echo/" + sizeName(size), against: "`net.Pipe`",
		eddy: func(t *trial) func(int) {
			loop := t.newLoop()
			near, far, err := stream.Pair(loop, stream.Config{})
			must(err)
			echoStream(far)
			return askOn(t, loop, near, message)
		},
		standard: func(t *trial) func(int) {
			near, far := net.Pipe()
			go func() {
				for p := make([]byte, size); ; {
					if _, err := io.ReadFull(far, p); err != nil {
						return
					}
					assert.Must(far.Write(p))
				}
			}()
			return repeating(asker(closeAtEnd(t, near), message, message))(t)
		},
	}
}

// askOn sends a message to an echo, and waits for it.
func askOn(t *trial, loop *eddy.Loop, s *stream.Stream, message []byte) func(int) {
	var answered func()
	s.SetHandler(&stream.Handler{Data: func(_ *stream.Stream, in stream.Input) {
		if p := in.Next(len(message)); p != nil {
			wantBytes(p, message)
			answered()
		}
	}})
	return t.shareOutOn(loop, 1, func(done func()) {
		answered = done
		s.Write(message)
	})
}

// fileRow sends a range from the middle of a file.
func fileRow(size int) row {
	const offset = 1000
	content := text(offset + size + offset)
	open := func(t *trial) *os.File {
		path := filepath.Join(t.tempDir(), "file")
		must(os.WriteFile(path, content, 0o600))
		return closeAtEnd(t, assert.Must(os.Open(path)))
	}
	ours := func(t *trial) string {
		file := open(t)
		var b buffer.Buffer
		return streamServer(sourceStream(func(s *stream.Stream) {
			part := buffer.NewFileRange(file, offset, int64(size), nil)
			must(b.AppendFile(part))
			part.Release()
			s.WriteBuffer(&b)
		}))(t)
	}
	theirs := func(t *trial) string {
		file := open(t)
		return netServer(sourceConn(func(conn net.Conn) {
			assert.Must(file.Seek(offset, io.SeekStart))
			assert.Must(io.CopyN(conn, file, int64(size)))
		}))(t)
	}
	return downloading(nil, content[offset:][:size]).versus("file/"+sizeName(size), "`io.CopyN`, which uses `sendfile`", ours, theirs)
}
