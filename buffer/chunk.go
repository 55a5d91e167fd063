package buffer

import "sync"

const (
	// chunkCost is the size of a chunk on 64-bit systems.
	chunkCost = 64
	// tinyChunk is the length below which copying beats keeping a chunk.
	tinyChunk = 256
)

var chunkPool = sync.Pool{New: func() any { return new(chunk) }}

// A chunk is a link in a buffer's list: the window [start, end) on some storage.
//
// An allocated block has at most one owner among its chunks, and only the owner
// writes. Its end never moves back, so no other holder can see the room after
// it, and it may always append. Bytes before its start may still be shared or
// pinned, so it prepends only while it holds the sole reference.
type chunk struct {
	next       *chunk
	block      *block // nil for a caller's memory that needs no release
	mem        []byte // nil for a file range
	start, end int
	owner      bool
}

// newChunk returns an empty chunk with room for at least size bytes.
func newChunk(size int) *chunk {
	c := chunkPool.Get().(*chunk)
	c.block = newBlock(size)
	c.mem, c.owner = c.block.mem, true
	return c
}

// borrow returns a second, read-only chunk for the first n bytes of c.
func (c *chunk) borrow(n int) *chunk {
	if c.block != nil {
		c.block.ref()
	}
	d := chunkPool.Get().(*chunk)
	d.block, d.mem, d.start, d.end = c.block, c.mem, c.start, c.start+n
	return d
}

// free recycles an unlinked chunk, which may run a release callback.
func (c *chunk) free() {
	k := c.block
	*c = chunk{}
	chunkPool.Put(c)
	if k != nil {
		k.unref()
	}
}

func (c *chunk) len() int      { return c.end - c.start }
func (c *chunk) isFile() bool  { return c.mem == nil }
func (c *chunk) bytes() []byte { return c.mem[c.start:c.end:c.end] }

// shared reports whether c borrows an allocated block.
func (c *chunk) shared() bool { return !c.owner && c.block != nil && c.block.mem != nil }

// room returns the writable space after the content. c may be nil.
func (c *chunk) room() []byte {
	if c == nil || !c.owner {
		return nil
	}
	return c.mem[c.end:]
}

// fillFront copies as much of the end of p as fits before the content, and
// returns how much that was. c may be nil.
func (c *chunk) fillFront(p []byte) int {
	if c == nil || !c.owner || !c.block.exclusive() {
		return 0
	}
	n := min(len(p), c.start)
	c.start -= n
	return copy(c.mem[c.start:], p[len(p)-n:])
}

// cost is the chunk's part of its buffer's footprint.
func (c *chunk) cost() int {
	if c.owner {
		return chunkCost + len(c.mem)
	}
	return chunkCost
}

// tiny reports whether c is a few bytes of memory. c may be nil.
func (c *chunk) tiny() bool { return c != nil && !c.isFile() && c.len() < tinyChunk }

// sparse reports whether c keeps alive an allocated block that is mostly unused.
func (c *chunk) sparse() bool {
	return c.block != nil && (len(c.block.mem)-minBlock)/4 > c.len()
}

// shrink moves an owner's content to a block that just fits it.
func (c *chunk) shrink() {
	old, k := c.block, newBlock(c.len())
	c.start, c.end = 0, copy(k.mem, c.bytes())
	c.block, c.mem = k, k.mem
	old.unref()
}
