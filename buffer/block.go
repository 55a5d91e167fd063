package buffer

import (
	"math/bits"
	"os"
	"sync"
	"sync/atomic"
)

// Pooled blocks come in every power of two from minBlock to maxBlock.
const (
	minShift = 6
	maxShift = 16
	minBlock = 1 << minShift
	maxBlock = 1 << maxShift
)

var blockPools [maxShift - minShift + 1]sync.Pool

// A block is the reference-counted storage behind chunks: memory of ours, a
// caller's memory, or a file range. Each chunk and each pin holds a reference.
type block struct {
	others atomic.Int64 // references beyond the first, so that zero means one holder
	// account is the id of the account that holds the owner chunk, or zero. It is
	// accessed atomically, except by a sole holder, for whom that would be slow.
	// Following others aligns it on 32-bit systems.
	account uint64
	mem     []byte // nil unless the memory is ours
	release func()
	file    *os.File
	offset  int64 // of the range in file
}

// newBlock returns a block of at least size bytes, with arbitrary content.
func newBlock(size int) *block {
	if size > maxBlock {
		return &block{mem: make([]byte, size)}
	}
	class := sizeClass(size)
	if k, ok := blockPools[class].Get().(*block); ok {
		return k
	}
	return &block{mem: make([]byte, minBlock<<class)}
}

func sizeClass(size int) int {
	return bits.Len(uint(max(size, minBlock)-1)) - minShift
}

func (k *block) ref() { k.others.Add(1) }

// exclusive reports whether the caller's reference is the only one. That cannot
// change behind its back, since it takes a reference to make another.
func (k *block) exclusive() bool { return k.others.Load() == 0 }

func (k *block) unref() {
	if !k.exclusive() {
		if k.others.Add(-1) >= 0 {
			return
		}
		k.others.Store(0)
	}
	switch {
	case k.release != nil:
		k.release()
	case k.mem != nil && len(k.mem) <= maxBlock:
		blockPools[sizeClass(len(k.mem))].Put(k)
	}
}
