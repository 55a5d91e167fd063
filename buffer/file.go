package buffer

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync/atomic"
)

// scratchSize is how much of a file a search or a copy reads at a time.
const scratchSize = 16 << 10

// ErrTooLarge is returned by [Buffer.AppendFile] if the buffer's length would
// overflow an int.
var ErrTooLarge = errors.New("buffer: length would overflow an int")

// A FileRange is a part of a file that can be queued in any number of buffers,
// on any goroutines, without being read. Discarding, moving and sharing leave
// it unread; calls that need its bytes load them a bounded piece at a time.
type FileRange struct {
	block    block
	length   int64
	released atomic.Bool
}

// NewFileRange returns the length bytes of f that start at offset. The file's
// own position is never used or changed.
//
// f must stay open until release is called. That happens once, after
// [FileRange.Release] and when no buffer holds any of the range unloaded, under
// the rules of [Buffer.AppendRef]. release may be nil.
func NewFileRange(f *os.File, offset, length int64, release func()) *FileRange {
	if f == nil {
		misuse("NewFileRange", "nil file")
	}
	if offset < 0 || length < 0 || length > math.MaxInt64-offset {
		misuse("NewFileRange", "offset or length is negative, or their sum overflows")
	}
	return &FileRange{block: block{file: f, offset: offset, release: release}, length: length}
}

// Release gives up the creator's hold on the range, which cannot be appended
// from then on. Buffers that hold it are unaffected. Further calls do nothing.
func (r *FileRange) Release() {
	if !r.released.Swap(true) {
		r.block.unref()
	}
}

// AppendFile appends r without reading it. If it fails, with [ErrTooLarge], the
// buffer takes no hold on r.
func (b *Buffer) AppendFile(r *FileRange) error {
	if r.released.Load() {
		misuse("AppendFile", "the range was released")
	}
	if r.length > int64(math.MaxInt-b.len) {
		return ErrTooLarge
	}
	if n := int(r.length); n > 0 {
		b.beforeAppend("AppendFile", n)
		whole := chunk{block: &r.block}
		b.pushBack(whole.borrow(n))
	}
	return nil
}

// FileLen returns, in constant time, how many of the bytes held are in file
// ranges that have not been loaded.
func (b *Buffer) FileLen() int {
	if b.extra == nil {
		return 0
	}
	return b.extra.fileLen
}

// FrontFile reports whether the buffer begins with an unloaded file range, and
// where its n bytes are, so that the kernel can send them. Follow it with
// [Buffer.Discard] for what was sent; f is valid until then.
func (b *Buffer) FrontFile() (f *os.File, offset int64, n int, ok bool) {
	c := b.head
	if c == nil || !c.isFile() {
		return nil, 0, 0, false
	}
	return c.block.file, c.block.offset + int64(c.start), c.len(), true
}

// Err returns the first failure to read a file range. It matches
// [io.ErrUnexpectedEOF] if the file was shorter than the range.
//
// From then until [Buffer.Reset] the buffer reads no file, and every call that
// needs bytes stops before the first unloaded one, though Len still counts it.
func (b *Buffer) Err() error {
	if b.extra == nil {
		return nil
	}
	return b.extra.err
}

// loadFront is Front for a buffer that is empty or begins with a file range.
func (b *Buffer) loadFront() []byte {
	if b.head == nil || b.Err() != nil {
		return nil
	}
	n := min(b.head.len(), maxBlock)
	c := newChunk(n)
	c.end = b.readFile(c.mem[:n], b.head, 0)
	if c.end == 0 {
		c.free()
		return nil
	}
	b.trim(c.end)
	b.linkFront(c)
	b.releaseExtra()
	return c.bytes()
}

// readFile reads into p, which is not empty, from skip bytes into the file
// chunk c. It returns 0 only after recording an error. A short read is not an error
// yet, so that every byte that exists is delivered.
func (b *Buffer) readFile(p []byte, c *chunk, skip int) int {
	if b.extra.err != nil {
		return 0
	}
	f, offset := c.block.file, c.block.offset+int64(c.start+skip)
	n, err := f.ReadAt(p, offset)
	switch {
	case n > 0:
	case errors.Is(err, io.EOF):
		b.extra.err = fmt.Errorf("buffer: %s has no byte %d, which is in a queued range: %w", f.Name(), offset, io.ErrUnexpectedEOF)
	default:
		b.extra.err = fmt.Errorf("buffer: loading a file range: %w", err)
	}
	return n
}
