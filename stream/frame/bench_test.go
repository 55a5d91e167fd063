package frame_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"testing"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
	"example.com/eddy/stream/frame"
)

// scanPrefixed splits frames that follow a length of four bytes.
func scanPrefixed(data []byte, _ bool) (int, []byte, error) {
	if len(data) >= 4 {
		if end := 4 + int(binary.BigEndian.Uint32(data)); end <= len(data) {
			return end, data[4:end], nil
		}
	}
	return 0, nil, nil
}

// BenchmarkReading times each framer, and a bufio.Scanner, on a loopback connection.
func BenchmarkReading(b *testing.B) {
	config := frame.Config{MaxSize: 2 << 20}
	line := func(p []byte) []byte { return append(p, '\n') }
	prefixed := func(p []byte) []byte { return append(binary.BigEndian.AppendUint32(nil, uint32(len(p))), p...) }
	varint := func(p []byte) []byte { return append(binary.AppendUvarint(nil, uint64(len(p))), p...) }
	for _, size := range []int{16, 1000, 1 << 20} {
		for _, c := range []struct {
			name   string
			encode func([]byte) []byte
			data   func(func(*stream.Stream, []byte)) dataFunc
			scan   bufio.SplitFunc
		}{
			{"ScannerLines", line, nil, bufio.ScanLines},
			{"Lines", line, frame.Lines(buffer.LFOrCRLF, config).Data, nil},
			{"Delimited", line, frame.Delimited("\n", config).Data, nil},
			{"SplitLines", line, splitting(bufio.ScanLines, config), nil},
			{"ScannerPrefixed", prefixed, nil, scanPrefixed},
			{"BigEndian", prefixed, frame.BigEndian(4, config).Data, nil},
			{"LengthField", prefixed, frame.LengthField(frame.Field{Width: 4}, config).Data, nil},
			{"Varint", varint, frame.Varint(config).Data, nil},
		} {
			b.Run(fmt.Sprint(size, "/", c.name), func(b *testing.B) {
				conn, seen := source(b, c.encode(bytes.Repeat([]byte("x"), size))), 0
				b.SetBytes(int64(size))
				b.ResetTimer()
				if c.scan != nil {
					scanner := bufio.NewScanner(conn)
					scanner.Buffer(make([]byte, 64<<10), config.MaxSize)
					for scanner.Split(c.scan); scanner.Scan(); {
						seen++
					}
				} else {
					readAll(b, conn, c.data(func(*stream.Stream, []byte) { seen++ }))
				}
				assert.Equal(b, "frames", seen, b.N)
			})
		}
	}
}

// source returns a connection that brings b.N copies of a frame.
func source(b *testing.B, encoded []byte) net.Conn {
	listener := assert.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	conn := assert.Must(net.Dial("tcp", listener.Addr().String()))
	b.Cleanup(func() { conn.Close() })
	peer := assert.Must(listener.Accept())
	batch := bytes.Repeat(encoded, 1+1<<20/len(encoded))
	go func(left int64) {
		defer peer.Close()
		for ; left > 0; left -= int64(len(batch)) {
			_, _ = peer.Write(batch[:min(left, int64(len(batch)))]) // a failure shows in the count
		}
	}(int64(b.N) * int64(len(encoded)))
	return conn
}

func readAll(b *testing.B, conn io.Closer, data dataFunc) {
	loop := assert.Must(eddy.New(eddy.Config{}))
	assert.Must(stream.Adopt(loop, conn, stream.Config{})).SetHandler(&stream.Handler{Data: data})
	assert.OK(b, loop.Run(context.Background()))
	assert.OK(b, loop.Close())
}
