package wire

import (
	"math/bits"
	"sync"
)

const smallestBlock = 256

// A Block is contiguous memory from a pool. Its capacity is a power of two.
type Block struct{ Bytes []byte }

var blocks [bits.UintSize]sync.Pool // by the logarithm of their capacity

// NewBlock returns an empty block with room for n bytes.
func NewBlock(n int) *Block {
	class := bits.Len(uint(max(n, smallestBlock) - 1))
	if b, ok := blocks[class].Get().(*Block); ok {
		return b
	}
	return &Block{make([]byte, 0, 1<<class)}
}

// Release gives the block back, unless it is nil.
func (b *Block) Release() {
	if b != nil {
		b.Bytes = b.Bytes[:0]
		blocks[bits.Len(uint(cap(b.Bytes)-1))].Put(b)
	}
}

// grow makes room for n more bytes.
func (b *Block) grow(n int) {
	if len(b.Bytes)+n > cap(b.Bytes) {
		larger := NewBlock(len(b.Bytes) + n)
		b.Bytes, larger.Bytes = append(larger.Bytes, b.Bytes...), b.Bytes
		larger.Release()
	}
}
