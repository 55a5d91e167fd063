package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
	"example.com/eddy/stream/frame"
)

const maxFrame = 2 << 20

// A format is a framer, and its like for package bufio.
type format struct {
	name   string
	framer *frame.Framer // nil for frame.Split
	split  bufio.SplitFunc
	write  func(w *bufio.Writer, frame []byte)
}

func frameRows() (rows []row) {
	config := frame.Config{MaxSize: maxFrame}
	for _, f := range []format{
		{"lines", frame.Lines(buffer.LFOrCRLF, config), bufio.ScanLines, endingIn("\r\n")},
		{"delimited", frame.Delimited("\r\n.\r\n", config), splitAt("\r\n.\r\n"), endingIn("\r\n.\r\n")},
		{"prefixed", frame.BigEndian(4, config), splitPrefixed, writePrefixed},
		{"varint", frame.Varint(config), splitVarint, writeVarint},
		{"split", nil, bufio.ScanLines, endingIn("\n")},
	} {
		for _, mean := range []int{16, 1 << 10, 256 << 10} {
			rows = append(rows, f.readRow(mean))
		}
		if f.name == "lines" || f.name == "prefixed" {
			rows = append(rows, f.writeRow(16), f.writeRow(1<<10))
		}
	}
	return rows
}

func (f format) encode(frames [][]byte) []byte {
	var all bytes.Buffer
	w := bufio.NewWriter(&all)
	for _, p := range frames {
		f.write(w, p)
	}
	must(w.Flush())
	return all.Bytes()
}

// A frameCounter checks the length of each frame, and writes a receipt after the last.
type frameCounter struct {
	frames [][]byte
	next   int
}

func (c *frameCounter) add(replies io.Writer, frame []byte) {
	want(len(frame), len(c.frames[c.next]))
	if c.next++; c.next == len(c.frames) {
		c.next = 0
		assert.Must(replies.Write(receipt))
	}
}

func (f format) readRow(mean int) row {
	frames := pieces(mean)
	ours := streamServer(func(s *stream.Stream) {
		counter := frameCounter{frames: frames}
		handle := func(s *stream.Stream, p []byte) { counter.add(s, p) }
		if f.framer != nil {
			s.SetHandler(&stream.Handler{Data: f.framer.Data(handle)})
		} else {
			s.SetHandler(&stream.Handler{Data: frame.Split(f.split, frame.Config{MaxSize: maxFrame}, handle)})
		}
	})
	theirs := netServer(func(conn net.Conn) {
		counter, scanner := frameCounter{frames: frames}, bufio.NewScanner(conn)
		scanner.Buffer(make([]byte, 64<<10), maxFrame)
		for scanner.Split(f.split); scanner.Scan(); {
			counter.add(conn, scanner.Bytes())
		}
	})
	r := uploading(nil, f.encode(frames), receipt).versus("frame/"+f.name+"/read/"+sizeName(mean), "`bufio.Scanner`", ours, theirs)
	r.parts = len(frames)
	return r
}

func (f format) writeRow(mean int) row {
	frames := pieces(mean)
	frames = frames[:len(frames)/16]
	ours := streamServer(sourceStream(func(s *stream.Stream) {
		for _, p := range frames {
			must(f.framer.Write(s, p))
		}
	}))
	theirs := netServer(func(conn net.Conn) {
		w := bufio.NewWriterSize(conn, 64<<10)
		eachCount(conn, func(n int) {
			for range n {
				for _, p := range frames {
					f.write(w, p)
				}
			}
			must(w.Flush())
		})
	})
	r := downloading(nil, f.encode(frames)).versus("frame/"+f.name+"/write/"+sizeName(mean), "`bufio.Writer`", ours, theirs)
	r.parts = len(frames)
	return r
}

// endingIn refuses a frame that holds its terminator, as a framer does. The errors of a bufio.Writer
// wait for its Flush.
func endingIn(terminator string) func(*bufio.Writer, []byte) {
	last := terminator[len(terminator)-1]
	return func(w *bufio.Writer, p []byte) {
		want(bytes.IndexByte(p, last), -1)
		_, _ = w.Write(p)
		_, _ = w.WriteString(terminator)
	}
}

func writePrefixed(w *bufio.Writer, p []byte) {
	_, _ = w.Write(binary.BigEndian.AppendUint32(w.AvailableBuffer(), uint32(len(p))))
	_, _ = w.Write(p)
}

func writeVarint(w *bufio.Writer, p []byte) {
	_, _ = w.Write(binary.AppendUvarint(w.AvailableBuffer(), uint64(len(p))))
	_, _ = w.Write(p)
}

func splitAt(terminator string) bufio.SplitFunc {
	sep := []byte(terminator)
	return func(data []byte, _ bool) (int, []byte, error) {
		if i := bytes.Index(data, sep); i >= 0 {
			return i + len(sep), data[:i], nil
		}
		return 0, nil, nil
	}
}

func splitPrefixed(data []byte, _ bool) (int, []byte, error) {
	if len(data) >= 4 {
		if end := 4 + int(binary.BigEndian.Uint32(data)); end <= len(data) {
			return end, data[4:end], nil
		}
	}
	return 0, nil, nil
}

func splitVarint(data []byte, _ bool) (int, []byte, error) {
	if size, n := binary.Uvarint(data); n > 0 && size <= uint64(len(data)-n) {
		return n + int(size), data[n : n+int(size)], nil
	}
	return 0, nil, nil
}
