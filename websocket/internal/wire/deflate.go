package wire

import (
	"compress/flate"
	"errors"
	"io"
	"sync"
)

// Every message is compressed by itself, so no connection keeps a compressor or a decompressor.

const (
	// minDeflated is the shortest message that is worth compressing.
	minDeflated = 512

	// flushMark ends compressed data, and is left out of a message (RFC 7692, 7.2.1).
	flushMark = "\x00\x00\xff\xff"

	// inflateTail restores that, and adds an empty final block, without which package flate would want more.
	inflateTail = flushMark + "\x01" + flushMark

	window = 32 << 10

	// maxFinalBlocks bounds the work of copying the window, which each of a message's final blocks causes.
	maxFinalBlocks = 1024
)

type deflater struct {
	flate *flate.Writer
	out   *Block
}

var deflaters = sync.Pool{New: func() any {
	d := new(deflater)
	d.flate, _ = flate.NewWriter(d, flate.BestSpeed) // only a bad level fails
	return d
}}

func (d *deflater) Write(p []byte) (int, error) {
	d.out.grow(len(p))
	d.out.Bytes = append(d.out.Bytes, p...)
	return len(p), nil
}

// Deflate returns the compressed form of a message, or nil if the message is short or would not get shorter.
func Deflate(data []byte) *Block {
	if len(data) < minDeflated {
		return nil
	}
	d, out := deflaters.Get().(*deflater), NewBlock(len(data)/4)
	d.out = out
	d.flate.Reset(d)
	_, _ = d.flate.Write(data) // these fail only if d.Write does
	_ = d.flate.Flush()
	d.out = nil
	deflaters.Put(d)

	out.Bytes = out.Bytes[:len(out.Bytes)-len(flushMark)]
	if len(out.Bytes) >= len(data) {
		out.Release()
		return nil
	}
	return out
}

type resettableReader interface {
	io.Reader
	flate.Resetter
}

// An inflater is its own decompressor's source. Since it is an io.ByteReader, that reads no further than it must.
type inflater struct {
	flate   resettableReader
	payload []byte
	tail    string
}

var inflaters = sync.Pool{New: func() any {
	f := new(inflater)
	f.flate = flate.NewReader(f).(resettableReader)
	return f
}}

func (f *inflater) ReadByte() (c byte, err error) {
	switch {
	case len(f.payload) > 0:
		c, f.payload = f.payload[0], f.payload[1:]
	case len(f.tail) > 0:
		c, f.tail = f.tail[0], f.tail[1:]
	default:
		err = io.EOF
	}
	return c, err
}

func (f *inflater) Read(p []byte) (n int, err error) {
	switch {
	case len(f.payload) > 0:
		n = copy(p, f.payload)
		f.payload = f.payload[n:]
	case len(f.tail) > 0:
		n = copy(p, f.tail)
		f.tail = f.tail[n:]
	default:
		err = io.EOF
	}
	return n, err
}

// inflate returns a block to release even if it fails.
func inflate(payload []byte, limit int) (*Block, *Error) {
	f, out := inflaters.Get().(*inflater), NewBlock(min(len(payload), limit/4)*4)
	defer func() {
		f.payload = nil
		inflaters.Put(f)
	}()
	f.payload, f.tail = payload, inflateTail

	// A sender may flush with a final block, and go on behind it (RFC 7692, 7.2.3.4).
	for finalBlocks := 0; len(f.payload) > 0; finalBlocks++ {
		if finalBlocks == maxFinalBlocks {
			return out, errFinalBlocks
		}
		if err := f.inflateToFinalBlock(out, limit); err != nil {
			return out, err
		}
	}
	if left := len(f.tail); left != 0 && left != len(inflateTail) && left != len(inflateTail)-len(flushMark) {
		return out, errCorrupt // a block was cut short, and took the tail for data
	}
	return out, nil
}

func (f *inflater) inflateToFinalBlock(out *Block, limit int) *Error {
	_ = f.flate.Reset(f, out.Bytes[max(len(out.Bytes)-window, 0):]) // it never fails
	for {
		out.grow(1)
		n, err := f.flate.Read(out.Bytes[len(out.Bytes):cap(out.Bytes)])
		out.Bytes = out.Bytes[:len(out.Bytes)+n]
		switch {
		case len(out.Bytes) > limit:
			return errTooLarge
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return errCorrupt
		}
	}
}
