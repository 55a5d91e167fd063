package buffer

import (
	"errors"
	"fmt"
)

// Recount returns what an account of exactly these buffers should total.
func Recount(buffers ...*Buffer) int {
	total, seen := 0, map[*block]bool{nil: true}
	add := func(c *chunk) {
		total += chunkCost
		if !seen[c.block] {
			seen[c.block] = true
			total += cap(c.block.mem)
		}
	}
	for _, b := range buffers {
		for c := b.head; c != nil; c = c.next {
			add(c)
		}
		if b.extra != nil && b.extra.spare != nil {
			add(b.extra.spare)
		}
	}
	return total
}

// ChunksPassed returns how many chunks a search or a copy from pos would step over to get there.
func (b *Buffer) ChunksPassed(pos int) int {
	n, cur := 0, b.nearest(pos)
	for c := b.chunkAt(cur); c != nil && cur.pos+c.len() <= pos; c = c.next {
		cur.pos += c.len()
		n++
	}
	return n
}

// Check recomputes the buffer's totals from its chunks and reports the first
// broken invariant.
func (b *Buffer) Check() error {
	var x extra
	if b.extra != nil {
		x = *b.extra
	}
	var length, footprint, shared, fileLen, fileChunks int
	var last *chunk
	cursorFound := x.scan.cursor == cursor{}
	markFound := x.mark == cursor{}
	for c := b.head; c != nil; last, c = c, c.next {
		if c.len() <= 0 {
			return fmt.Errorf("chunk of %d bytes at %d", c.len(), length)
		}
		if c != b.head && c != b.tail && c.owner && c.sparse() {
			return fmt.Errorf("%d bytes at %d hold a block of %d", c.len(), length, len(c.mem))
		}
		length += c.len()
		footprint += chunkCost
		if c.owner {
			footprint += cap(c.block.mem)
		} else if c.block != nil && len(c.block.mem) > 0 {
			shared += c.len()
		}
		if c.isFile() {
			fileLen += c.len()
			fileChunks++
		}
		cursorFound = cursorFound || c.next != nil && x.scan.cursor == cursor{c, length}
		markFound = markFound || c.next != nil && x.mark == cursor{c, length}
	}
	if x.spare != nil {
		footprint += chunkCost + cap(x.spare.mem)
	}
	got := [...]int{b.len, b.footprint, b.Retained(), x.fileLen, x.fileChunks}
	want := [...]int{length, footprint, footprint + shared, fileLen, fileChunks}
	switch {
	case got != want:
		return fmt.Errorf("totals are %v, chunks add up to %v", got, want)
	case last != b.tail:
		return errors.New("the tail is not the last chunk")
	case !cursorFound || x.scan.cursor.pos > x.scan.searched:
		return fmt.Errorf("stale line search %+v", x.scan)
	case !markFound:
		return fmt.Errorf("stale mark %+v", x.mark)
	case length == 0 && b.extra != nil && x.reserved == 0 && x.err == nil:
		return fmt.Errorf("an empty buffer keeps %+v", x)
	}
	return nil
}
