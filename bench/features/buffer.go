package main

import (
	"bufio"
	"bytes"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
)

func bufferRows() (rows []row) {
	for _, size := range []int{200, 1 << 20} {
		rows = append(rows, searchRow("rare", "\r\n\r\n", size), searchRow("common", "the end", size))
	}
	return append(rows, lineRow(40), lineRow(4<<10), queueRow(16), queueRow(1<<10), queueRow(64<<10))
}

// repeating makes a side of an operation that needs no setting up.
func repeating(operation func()) side {
	return func(*trial) func(int) {
		return func(n int) {
			for range n {
				operation()
			}
		}
	}
}

// searchRow looks for sep, whose first byte is rare or common, behind so much text.
func searchRow(kind, sep string, size int) row {
	sought := []byte(sep)
	all := append(text(size), sep...)
	var b buffer.Buffer
	b.Write(all)
	return row{
		name: "buffer/index/" + kind + "/" + sizeName(size), against: "`bytes.Index`",
		eddy:     repeating(func() { want(b.Index(sought, 0, b.Len()), size) }),
		standard: repeating(func() { want(bytes.Index(all, sought), size) }),
	}
}

func lineRow(mean int) row {
	lines := pieces(mean)
	all := append(bytes.Join(lines, []byte("\r\n")), "\r\n"...)
	var b buffer.Buffer
	var line []byte
	reader := bufio.NewReaderSize(nil, 64<<10)
	return row{
		name: "buffer/lines/" + sizeName(mean), against: "`bufio.Reader.ReadLine`", parts: len(lines),
		eddy: repeating(func() {
			b.AppendRef(all, nil)
			for _, expected := range lines {
				line, _ = b.ReadLine(line[:0], buffer.LFOrCRLF)
				want(len(line), len(expected))
			}
		}),
		standard: repeating(func() {
			reader.Reset(bytes.NewReader(all))
			for _, expected := range lines {
				line, _, _ := reader.ReadLine()
				want(len(line), len(expected))
			}
		}),
	}
}

// queueRow writes a megabyte in pieces, and reads it back.
func queueRow(mean int) row {
	all, scratch := pieces(mean), make([]byte, 2*mean)
	var ours buffer.Buffer
	var theirs bytes.Buffer
	return row{
		name: "buffer/queue/" + sizeName(mean), against: "a reused `bytes.Buffer`", parts: len(all),
		eddy: repeating(func() {
			for _, p := range all {
				ours.Write(p)
			}
			for _, p := range all {
				wantBytes(scratch[:assert.Must(ours.Read(scratch[:len(p)]))], p)
			}
		}),
		standard: repeating(func() {
			for _, p := range all {
				theirs.Write(p)
			}
			for _, p := range all {
				wantBytes(scratch[:assert.Must(theirs.Read(scratch[:len(p)]))], p)
			}
		}),
	}
}
