package buffer

// This file holds the operations on the chunk list. They keep the length and
// the other totals right, and leave reservations and the line search's
// position to their callers.

func (b *Buffer) linkBack(c *chunk) {
	if b.tail == nil {
		b.head = c
	} else {
		b.tail.next = c
	}
	b.tail = c
	b.count(c, +1)
}

func (b *Buffer) linkFront(c *chunk) {
	if b.head == nil {
		b.tail = c
	}
	c.next, b.head = b.head, c
	b.count(c, +1)
}

func (b *Buffer) popFront() *chunk {
	c := b.head
	b.head, c.next = c.next, nil
	if b.head == nil {
		b.tail = nil
	}
	b.count(c, -1)
	if x := b.extra; x != nil {
		if x.scan.cursor.after == c {
			x.scan.cursor = cursor{}
		}
		if x.mark.after == c {
			x.mark = cursor{}
		}
	}
	return c
}

// count adds c to the totals, or with a negative sign takes it out.
func (b *Buffer) count(c *chunk, sign int) {
	b.len += sign * c.len()
	b.footprint += sign * c.cost() // repeats countMemory, which is too large to be inlined
	if b.account != nil {
		b.account.count(c, sign)
	}
	if c.shared() {
		b.ensureExtra().sharedLen += sign * c.len()
	} else if c.isFile() {
		x := b.ensureExtra()
		x.fileLen += sign * c.len()
		x.fileChunks += sign
	}
}

// countMemory is the part of count that does not depend on the content of c.
func (b *Buffer) countMemory(c *chunk, sign int) {
	b.footprint += sign * c.cost()
	if b.account != nil {
		b.account.count(c, sign)
	}
}

// pushBack is linkBack, but first shrinks a mostly unused tail, which could not be trimmed later.
func (b *Buffer) pushBack(c *chunk) {
	if t := b.tail; t != nil && t.owner && t.sparse() {
		b.countMemory(t, -1)
		t.shrink()
		b.countMemory(t, +1)
	}
	b.linkBack(c)
}

// pushFront is linkFront, but first shrinks a mostly unused head. Two tiny chunks
// are joined, or putting back and consuming in turn would leave a chunk for
// every byte.
func (b *Buffer) pushFront(c *chunk) {
	if h := b.head; h.tiny() && h.next.tiny() {
		b.linkFront(b.pack(h.len() + h.next.len()))
	} else if h != nil && h.sparse() {
		b.linkFront(b.pack(h.len()))
	}
	b.linkFront(c)
}

// trim removes n bytes from the head, which has at least that many.
func (b *Buffer) trim(n int) {
	c := b.head
	if n == c.len() {
		b.popFront().free()
		return
	}
	c.start += n
	b.len -= n
	if c.shared() {
		b.extra.sharedLen -= n
	} else if c.isFile() {
		b.extra.fileLen -= n
	}
}

// pull moves the first n bytes into the room of c, which is not linked. It
// stops short only if a file fails.
func (b *Buffer) pull(c *chunk, n int) {
	for n > 0 {
		var got int
		if h := b.head; !h.isFile() {
			got = copy(c.room()[:n], h.bytes())
		} else {
			got = b.readFile(c.room()[:min(n, h.len(), maxBlock)], h, 0)
		}
		if got == 0 {
			return
		}
		c.end += got
		n -= got
		b.trim(got)
	}
}

// pack removes the first n bytes, which are in memory, and returns them as an
// unlinked chunk that just fits them.
func (b *Buffer) pack(n int) *chunk {
	c := newChunk(n)
	b.pull(c, n)
	return c
}

// nextSize is the size of the next block when need more bytes are on their way.
// Blocks grow with the buffer, so that small writes end up in few chunks.
func (b *Buffer) nextSize(need int) int {
	return min(max(need, min(b.len/2, b.footprint)), maxBlock)
}

// shouldLink reports whether b should link c rather than copy its bytes.
func (b *Buffer) shouldLink(c *chunk) bool {
	return !c.sparse() && (!c.tiny() || b.head == nil)
}

// A cursor is a boundary in the chunk list. The zero cursor is the front.
type cursor struct {
	after *chunk // never the tail, whose end still moves
	pos   int    // of the boundary
}

// shift accounts for the removal of the first n bytes. Unlinking the chunk
// before the boundary resets the cursor.
func (cur *cursor) shift(n int) {
	if cur.after != nil {
		cur.pos -= n
	}
}

// chunkAt returns the chunk that follows cur.
func (b *Buffer) chunkAt(cur cursor) *chunk {
	if cur.after == nil {
		return b.head
	}
	return cur.after.next
}

// nearest returns the last known boundary at or before pos.
func (b *Buffer) nearest(pos int) cursor {
	if x := b.extra; x != nil && x.mark.pos <= pos {
		return x.mark
	}
	return cursor{}
}

// seek returns the boundary before the chunk that holds the byte at pos. It
// remembers that, so that calls at successive positions pass each chunk once.
func (b *Buffer) seek(pos int) cursor {
	if pos >= b.len || pos < b.head.len() {
		return cursor{}
	}
	cur := b.nearest(pos)
	for c := b.chunkAt(cur); cur.pos+c.len() <= pos; c = c.next {
		cur = cursor{c, cur.pos + c.len()}
	}
	b.ensureExtra().mark = cur
	return cur
}

// walk calls visit with the bytes in [from, to), piece by piece, until visit
// returns false or a file fails. It starts at cur, which must not be past from,
// and leaves it before the last chunk visited. Pieces of files are read into
// scratch memory, so a walk of any length holds a bounded amount.
func (b *Buffer) walk(cur *cursor, from, to int, visit func(pos int, p []byte) bool) {
	c := b.chunkAt(*cur)
	var scratch *block
	for from < to {
		skip := from - cur.pos
		if skip >= c.len() {
			*cur = cursor{c, cur.pos + c.len()}
			c = c.next
			continue
		}
		n := min(c.len()-skip, to-from)
		var p []byte
		if c.isFile() {
			if scratch == nil {
				scratch = newBlock(scratchSize)
			}
			p = scratch.mem[:min(n, scratchSize)]
			p = p[:b.readFile(p, c, skip)]
		} else {
			p = c.bytes()[skip : skip+n]
		}
		if len(p) == 0 || !visit(from, p) {
			break
		}
		from += len(p)
	}
	if scratch != nil {
		scratch.unref()
	}
}
