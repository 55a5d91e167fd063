package buffer

// MoveTo moves up to n bytes from the front of b to the back of dst, and
// returns how many it moved. Whole chunks are handed over uncopied, those added
// by reference included, unless they are tiny or mostly unused. Moving a buffer
// into itself moves nothing.
func (b *Buffer) MoveTo(dst *Buffer, n int) int {
	checkCount("MoveTo", n)
	n = min(n, b.len)
	if n == 0 || dst == b {
		return 0
	}
	dst.beforeAppend("MoveTo", n)
	b.beforeRemove(n)
	for left := n; left > 0; {
		step := min(left, b.head.len())
		switch c := b.head; {
		case step == c.len():
			dst.appendChunk(b.popFront())
		case c.isFile():
			dst.pushBack(c.borrow(step))
			b.trim(step)
		default:
			write(dst, c.bytes()[:step])
			b.trim(step)
		}
		left -= step
	}
	b.releaseExtra()
	return n
}

// appendChunk appends the content of an unlinked chunk and takes ownership of it.
func (b *Buffer) appendChunk(c *chunk) {
	if c.len() > 0 && b.shouldLink(c) {
		b.pushBack(c)
		return
	}
	write(b, c.bytes())
	c.free()
}

// MoveToFront is like [Buffer.MoveTo], but puts the bytes, in their order,
// before the content of dst.
func (b *Buffer) MoveToFront(dst *Buffer, n int) int {
	checkCount("MoveToFront", n)
	n = min(n, b.len)
	if n == 0 || dst == b {
		return 0
	}
	dst.beforePrepend("MoveToFront", n)
	b.beforeRemove(n)
	var stack *chunk // the whole chunks, last first
	left := n
	for left > 0 && left >= b.head.len() {
		c := b.popFront()
		left -= c.len()
		c.next, stack = stack, c
	}
	if left > 0 {
		if c := b.head; c.isFile() {
			dst.pushFront(c.borrow(left))
		} else {
			dst.prepend(c.bytes()[:left])
		}
		b.trim(left)
	}
	for stack != nil {
		c := stack
		stack = c.next
		if dst.shouldLink(c) {
			dst.pushFront(c)
		} else {
			dst.prepend(c.bytes())
			c.free()
		}
	}
	b.releaseExtra()
	return n
}

// ShareTo appends the content of b to dst without copying it or changing b.
// Afterwards the two are independent, and may belong to different goroutines.
// Several goroutines may share from one b at once, if nothing else uses it
// meanwhile. ShareTo panics if dst is b.
//
// Shared bytes keep their whole block alive, so [Buffer.Compact] a source of
// which most was consumed.
func (b *Buffer) ShareTo(dst *Buffer) {
	if dst == b {
		misuse("ShareTo", "a buffer cannot share with itself")
	}
	if b.len == 0 {
		return
	}
	dst.beforeAppend("ShareTo", b.len)
	for c := b.head; c != nil; c = c.next {
		dst.pushBack(c.borrow(c.len()))
	}
}

// Compact repacks the content if the footprint is over four times the length,
// plus a few hundred bytes. Otherwise it returns at once, so calling it after
// every change takes linear time overall.
func (b *Buffer) Compact() {
	// A repacked buffer is well within this bound, so it takes a proportional
	// amount of work to exceed it again. File ranges cannot be packed, and each
	// may strand a small chunk beside it.
	excess := b.footprint - tinyChunk
	if x := b.extra; x != nil {
		excess -= x.fileChunks * tinyChunk
	}
	if excess/4 > b.len {
		b.repack()
	}
}

// repack rotates the content once through the list, copying each run of
// wasteful chunks into blocks that just fit it.
func (b *Buffer) repack() {
	b.beforeRemove(0)
	for left := b.len; left > 0; {
		run := 0
		for c := b.head; run < min(left, maxBlock) && c.wasteful(); c = c.next {
			run += c.len()
		}
		var c *chunk
		if run == 0 {
			c = b.popFront()
		} else {
			c = b.pack(min(run, maxBlock))
		}
		b.linkBack(c)
		left -= c.len()
	}
	b.releaseExtra()
}

func (c *chunk) wasteful() bool {
	return c.tiny() || c.owner && c.cost()/2 > c.len()
}
