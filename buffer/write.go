package buffer

import (
	"errors"
	"io"
)

// ErrNotReserved is returned by [Buffer.Commit] for more bytes than are reserved.
var ErrNotReserved = errors.New("buffer: commit exceeds the reserved space, or the buffer changed since Reserve")

// Write appends a copy of p. It always returns len(p), nil.
func (b *Buffer) Write(p []byte) (int, error) {
	if len(p) > 0 {
		b.beforeAppend("Write", len(p))
		write(b, p)
	}
	return len(p), nil
}

// WriteString appends s. It always returns len(s), nil.
func (b *Buffer) WriteString(s string) (int, error) {
	if len(s) > 0 {
		b.beforeAppend("WriteString", len(s))
		write(b, s)
	}
	return len(s), nil
}

// WriteByte appends c. It always returns nil.
func (b *Buffer) WriteByte(c byte) error {
	b.beforeAppend("WriteByte", 1)
	write(b, []byte{c})
	return nil
}

func write[T []byte | string](b *Buffer, p T) {
	if room := b.tail.room(); len(room) > 0 {
		n := copy(room, p)
		b.tail.end += n
		b.len += n
		p = p[n:]
	}
	for len(p) > 0 {
		c := newChunk(b.nextSize(len(p)))
		c.end = copy(c.mem, p)
		p = p[c.end:]
		b.pushBack(c)
	}
}

// Prepend puts a copy of p before the content.
func (b *Buffer) Prepend(p []byte) {
	if len(p) > 0 {
		b.beforePrepend("Prepend", len(p))
		b.prepend(p)
	}
}

func (b *Buffer) prepend(p []byte) {
	n := b.head.fillFront(p)
	b.len += n
	for p = p[:len(p)-n]; len(p) > 0; {
		// Filling from the end leaves the room for further prepends.
		c := newChunk(b.nextSize(len(p)))
		c.start, c.end = len(c.mem), len(c.mem)
		p = p[:len(p)-c.fillFront(p)]
		b.pushFront(c)
	}
}

// AppendRef appends p by reference. No buffer ever writes to p, and the caller
// must not change it while a buffer holds any of it.
//
// If release is not nil it is called once, when no buffer or [Pins] refers to p
// any longer: at once if p is empty, and before the bytes are consumed if they
// get copied, because they are few or by [Buffer.Contiguous]. It runs inside the
// call that let go last, on that goroutine, and must not use the buffers
// involved in that call.
func (b *Buffer) AppendRef(p []byte, release func()) {
	if len(p) == 0 {
		if release != nil {
			release()
		}
		return
	}
	b.beforeAppend("AppendRef", len(p))
	if len(p) < chunkCost && release == nil && b.head != nil {
		write(b, p) // smaller than the chunk that would refer to it
		return
	}
	c := chunkPool.Get().(*chunk)
	c.mem, c.end = p, len(p)
	if release != nil {
		c.block = &block{release: release}
	}
	b.pushBack(c)
}

// Reserve returns n contiguous bytes of arbitrary content for the caller to
// fill. They are not part of the buffer until [Buffer.Commit]. Any other call
// that changes or rearranges the buffer ends the reservation, and the caller
// must then stop using the slice.
func (b *Buffer) Reserve(n int) []byte {
	checkCount("Reserve", n)
	b.beforeAppend("Reserve", n)
	if n == 0 {
		return nil
	}
	x := b.ensureExtra()
	x.reserved = n
	if room := b.tail.room(); len(room) >= n {
		return room[:n:n]
	}
	x.spare = newChunk(n)
	b.countMemory(x.spare, +1)
	return x.spare.mem[:n:n]
}

// Commit appends the first n reserved bytes and ends the reservation; Commit(0)
// just gives the space back. If fewer than n bytes are reserved it returns
// [ErrNotReserved] and changes nothing.
func (b *Buffer) Commit(n int) error {
	checkCount("Commit", n)
	if n > 0 && (b.extra == nil || n > b.extra.reserved) {
		return ErrNotReserved
	}
	if b.extra == nil {
		return nil
	}
	if c := b.unreserve(); c != nil {
		c.end = n
		b.appendChunk(c)
	} else if n > 0 {
		b.tail.end += n
		b.len += n
	}
	b.releaseExtra()
	return nil
}

// unreserve ends the reservation and returns its spare chunk, if it had one.
// Only Commit recycles that chunk: a caller that lost its reservation unknowingly
// may still write there, and must not hit another buffer.
func (b *Buffer) unreserve() *chunk {
	x := b.extra
	c := x.spare
	if c != nil {
		b.countMemory(c, -1)
	}
	x.reserved, x.spare = 0, nil
	return c
}

// ReadFrom appends what r yields until it ends or fails, and returns the number
// of bytes appended. The end of r is not an error. r must not use the buffer.
func (b *Buffer) ReadFrom(r io.Reader) (int64, error) {
	if r == io.Reader(b) {
		misuse("ReadFrom", "a buffer cannot read from itself")
	}
	const minRead, firstRead = 512, 4096
	var total int64
	for {
		size := len(b.tail.room())
		if size < minRead {
			_, size = sizeClass(b.nextSize(firstRead))
		}
		n, err := r.Read(b.Reserve(size))
		commitErr := b.Commit(max(n, 0))
		if n < 0 || commitErr != nil {
			misuse("ReadFrom", "the reader returned an impossible count or changed the buffer")
		}
		total += int64(n)
		if err == io.EOF {
			return total, nil
		}
		if err != nil {
			return total, err
		}
	}
}
