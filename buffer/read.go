package buffer

import "io"

// Read moves up to len(p) bytes from the front into p. If it can deliver none
// it returns [Buffer.Err], or else [io.EOF]; an empty p is never an error.
func (b *Buffer) Read(p []byte) (int, error) {
	if front := b.memoryFront(); len(p) < len(front) {
		return b.Discard(copy(p, front)), nil
	}
	n := 0
	for n < len(p) {
		front := b.Front()
		if front == nil {
			break
		}
		n += b.Discard(copy(p[n:], front))
	}
	if n == 0 && len(p) > 0 {
		return 0, b.endError()
	}
	return n, nil
}

// ReadByte removes and returns the first byte. It fails as [Buffer.Read] does.
func (b *Buffer) ReadByte() (byte, error) {
	front := b.Front()
	if front == nil {
		return 0, b.endError()
	}
	c := front[0]
	b.Discard(1)
	return c, nil
}

func (b *Buffer) endError() error {
	if err := b.Err(); err != nil {
		return err
	}
	return io.EOF
}

// WriteTo writes the content to w and removes what w took. It returns the
// number of bytes written, and w's error or [Buffer.Err]. w must not use the
// buffer.
func (b *Buffer) WriteTo(w io.Writer) (int64, error) {
	if w == io.Writer(b) {
		misuse("WriteTo", "a buffer cannot write to itself")
	}
	var total int64
	for p := b.Front(); p != nil; p = b.Front() {
		n, err := w.Write(p)
		if n < 0 || n > len(p) {
			misuse("WriteTo", "the writer returned an impossible count")
		}
		total += int64(b.Discard(n))
		if err == nil && n < len(p) {
			err = io.ErrShortWrite
		}
		if err != nil {
			return total, err
		}
	}
	return total, b.Err()
}

// CopyTo copies up to len(p) bytes, starting at position from, into p, and
// returns how many it copied. It consumes nothing.
func (b *Buffer) CopyTo(p []byte, from int) int {
	checkCount("CopyTo", from)
	n, start := 0, b.seek(from)
	b.walk(&start, from, from+min(len(p), b.len-from), func(_ int, piece []byte) bool {
		n += copy(p[n:], piece)
		return true
	})
	return n
}

// Front returns a view of the first chunk. It returns nil if the buffer is
// empty, or begins with a file range that cannot be read: see [Buffer.Err].
func (b *Buffer) Front() []byte {
	if c := b.head; c != nil && !c.isFile() {
		return c.bytes()
	}
	return b.loadFront()
}

// memoryFront is like Front, but loads nothing.
func (b *Buffer) memoryFront() []byte {
	if c := b.head; c != nil && !c.isFile() {
		return c.bytes()
	}
	return nil
}

// Views appends to dst views of the leading chunks, at most limit bytes in all,
// as a gathering write needs them. It stops at the capacity of dst, and before
// a file range.
func (b *Buffer) Views(dst [][]byte, limit int) [][]byte {
	checkCount("Views", limit)
	for c := b.head; c != nil && !c.isFile() && limit > 0 && len(dst) < cap(dst); c = c.next {
		n := min(c.len(), limit)
		dst = append(dst, c.bytes()[:n:n])
		limit -= n
	}
	return dst
}

// Contiguous returns a view of the first n bytes, rearranging them into one
// chunk unless they already are. It reports false if fewer are held or a file
// range fails. Asking for ever more as bytes arrive takes linear time overall.
func (b *Buffer) Contiguous(n int) ([]byte, bool) {
	checkCount("Contiguous", n)
	if n == 0 || n > b.len {
		return nil, n == 0
	}
	front := b.Front()
	if front != nil && len(front) < n {
		b.gather(n)
		front = b.Front()
	}
	if len(front) < n {
		return nil, false
	}
	return front[:n:n], true
}

// gather grows the head, which is in memory, to n bytes.
func (b *Buffer) gather(n int) {
	b.beforeRemove(0)
	var c *chunk
	if missing := n - b.head.len(); missing <= len(b.head.room()) {
		c = b.popFront()
	} else {
		// Spare capacity amortises the copying of the old head. If enough bytes
		// are new, that copy is cheap in proportion, and a pooled block is better.
		size := max(n, n+n/4)
		if n <= maxBlock && missing >= n/16 {
			size = min(size, maxBlock)
		}
		c = newChunk(size)
	}
	b.pull(c, n-c.len())
	b.pushFront(c)
	b.releaseExtra()
}
