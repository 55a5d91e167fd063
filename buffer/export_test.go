package buffer

import (
	"errors"
	"fmt"
)

// Check recomputes the buffer's totals from its chunks and reports the first
// broken invariant.
func (b *Buffer) Check() error {
	var x extra
	if b.extra != nil {
		x = *b.extra
	}
	var length, footprint, fileLen, fileChunks int
	var last *chunk
	cursorFound := x.scan.cursor == cursor{}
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
		}
		if c.isFile() {
			fileLen += c.len()
			fileChunks++
		}
		cursorFound = cursorFound || c.next != nil && x.scan.cursor == cursor{c, length}
	}
	if x.spare != nil {
		footprint += chunkCost + cap(x.spare.mem)
	}
	got := [...]int{b.len, b.footprint, x.fileLen, x.fileChunks}
	want := [...]int{length, footprint, fileLen, fileChunks}
	switch {
	case got != want:
		return fmt.Errorf("totals are %v, chunks add up to %v", got, want)
	case last != b.tail:
		return errors.New("the tail is not the last chunk")
	case !cursorFound || x.scan.cursor.pos > x.scan.searched:
		return fmt.Errorf("stale line search %+v", x.scan)
	case length == 0 && b.extra != nil && x.reserved == 0 && x.err == nil:
		return fmt.Errorf("an empty buffer keeps %+v", x)
	}
	return nil
}
