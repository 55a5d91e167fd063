package buffer

import (
	"math"
	"sync"
)

// A Buffer is a queue of bytes. The zero value is empty and ready to use.
// A Buffer must not be copied.
type Buffer struct {
	_          noCopy
	head, tail *chunk // no linked chunk is empty
	len        int
	footprint  int
	account    *Account
	extra      *extra // nil while none of its fields is in use
}

// extra is the state that most buffers lack most of the time.
type extra struct {
	scan       lineScan
	mark       cursor // where seek last arrived
	reserved   int    // bytes that Commit may still claim
	spare      *chunk // holds the reservation, if the tail had no room for it
	sharedLen  int    // bytes in chunks that borrow an allocated block
	fileLen    int
	fileChunks int
	err        error
}

var extraPool = sync.Pool{New: func() any { return new(extra) }}

// Len returns the number of bytes held.
func (b *Buffer) Len() int { return b.len }

// Footprint returns, in constant time, how much memory the buffer keeps alive:
// the capacity of its blocks, reserved ones included, and a small cost for each
// chunk. Memory added by reference, file ranges and chunks received through
// [Buffer.ShareTo] count only that small cost.
func (b *Buffer) Footprint() int { return b.footprint }

// Retained is like [Buffer.Footprint], but chunks received through
// [Buffer.ShareTo] count by their length as well, unless they are memory added
// by reference or file ranges.
func (b *Buffer) Retained() int {
	if b.extra == nil {
		return b.footprint
	}
	return b.footprint + b.extra.sharedLen
}

// Discard removes up to n bytes from the front and returns how many it removed.
func (b *Buffer) Discard(n int) int {
	if c := b.head; c != nil && b.extra == nil && uint(n) < uint(c.len()) { // no other total or position changes
		c.start += n
		b.len -= n
		return n
	}
	return b.discard(n)
}

func (b *Buffer) discard(n int) int {
	checkCount("Discard", n)
	n = min(n, b.len)
	if n == 0 {
		return 0
	}
	b.beforeRemove(n)
	for left := n; left > 0; {
		step := min(left, b.head.len())
		b.trim(step)
		left -= step
	}
	b.releaseExtra()
	return n
}

// Reset empties the buffer, gives back its memory and clears [Buffer.Err].
func (b *Buffer) Reset() {
	if x := b.extra; x != nil {
		b.unreserve()
		x.err = nil
		b.releaseExtra()
	}
	b.Discard(b.len)
}

// beforeAppend prepares for the call op to add n bytes at the back.
func (b *Buffer) beforeAppend(op string, n int) {
	if n > math.MaxInt-b.len {
		misuse(op, "the length would overflow an int")
	}
	if b.extra != nil {
		b.unreserve()
		b.releaseExtra()
	}
}

// beforePrepend prepares for the call op to add n bytes at the front.
func (b *Buffer) beforePrepend(op string, n int) {
	if x := b.extra; x != nil {
		x.scan, x.mark = lineScan{}, cursor{}
	}
	b.beforeAppend(op, n)
}

// beforeRemove prepares for the removal of the first n bytes, after which the
// caller calls releaseExtra.
func (b *Buffer) beforeRemove(n int) {
	if x := b.extra; x != nil {
		b.unreserve()
		x.scan.shift(n)
		x.mark.shift(n)
	}
}

func (b *Buffer) ensureExtra() *extra {
	if b.extra == nil {
		b.extra = extraPool.Get().(*extra)
	}
	return b.extra
}

// releaseExtra returns the extra state to its pool if nothing in it is in use.
func (b *Buffer) releaseExtra() {
	if x := b.extra; x != nil && x.unused() {
		*x, b.extra = extra{}, nil
		extraPool.Put(x)
	}
}

func (x *extra) unused() bool {
	return x.scan.searched == 0 && x.mark.after == nil && x.reserved == 0 && x.sharedLen == 0 && x.fileChunks == 0 && x.err == nil
}

func checkCount(op string, n int) {
	if n < 0 {
		misuse(op, "negative count or position")
	}
}

func misuse(op, rule string) { panic("buffer: " + op + ": " + rule) }

// noCopy makes go vet report copies of the struct that contains it.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}
