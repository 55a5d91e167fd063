package buffer

import (
	"math/bits"
	"os"
	"sync"
	"sync/atomic"
)

// Pooled blocks come in every power of two from minBlock to maxBlock. Larger ones are only for bytes that must be
// contiguous. Those up to maxPooled are pooled too, in four sizes for each doubling, since a new one is zeroed
// and its pages are faulted in, which takes longer than filling it.
const (
	minShift    = 6
	maxShift    = 16
	pooledShift = 24
	minBlock    = 1 << minShift
	maxBlock    = 1 << maxShift
	maxPooled   = 1 << pooledShift
)

var blockPools [maxShift - minShift + 1 + 4*(pooledShift-maxShift)]sync.Pool

// A block is the reference-counted storage behind chunks: memory that this
// package allocated, a caller's memory, or a file range. Each chunk and each pin
// holds a reference.
type block struct {
	others atomic.Int64 // references beyond the first, so that zero means one holder
	// account is the id of the account that holds the owner chunk, or zero. It is
	// accessed atomically, except by a sole holder, for whom that would be slow.
	// Following others aligns it on 32-bit systems.
	account uint64
	mem     []byte // nil unless this package allocated it
	release func()
	file    *os.File
	offset  int64 // of the range in file
}

// newBlock returns a block of at least size bytes, with arbitrary content.
func newBlock(size int) *block {
	if size > maxPooled {
		return &block{mem: make([]byte, size)}
	}
	class, size := sizeClass(size)
	if k, ok := blockPools[class].Get().(*block); ok {
		return k
	}
	return &block{mem: make([]byte, size)}
}

// sizeClass returns the pool of the smallest blocks that hold so many bytes, and their size.
func sizeClass(least int) (class, size int) {
	shift := bits.Len(uint(max(least, minBlock) - 1))
	if shift <= maxShift {
		return shift - minShift, 1 << shift
	}
	eighths := (least-1)>>(shift-3) + 1 // from 5 to 8
	return maxShift - minShift + 4*(shift-maxShift) + eighths - 8, eighths << (shift - 3)
}

func (k *block) ref() { k.others.Add(1) }

// exclusive reports whether the caller's reference is the only one. That cannot
// change concurrently, since it takes a reference to make another.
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
	case k.mem != nil && len(k.mem) <= maxPooled:
		class, _ := sizeClass(len(k.mem))
		blockPools[class].Put(k)
	}
}

// Pins keeps views valid after their buffers change. The zero value is empty
// and ready to use. A Pins is used by one goroutine at a time and must not be
// copied.
type Pins struct {
	_      noCopy
	blocks []*block
}

// Add keeps the memory behind b.Front() from being recycled, overwritten or
// released until [Pins.Release]. It covers the view that [Buffer.Contiguous]
// just returned, too. Pinning one chunk several times in a row costs nothing.
func (p *Pins) Add(b *Buffer) {
	if b.Front() == nil {
		return
	}
	k := b.head.block
	if n := len(p.blocks); k == nil || n > 0 && p.blocks[n-1] == k {
		return
	}
	k.ref()
	p.blocks = append(p.blocks, k)
}

// Release lets go of everything pinned, which may run release callbacks. The
// Pins can then be used again.
func (p *Pins) Release() {
	for len(p.blocks) > 0 {
		last := len(p.blocks) - 1
		k := p.blocks[last]
		p.blocks[last] = nil
		p.blocks = p.blocks[:last]
		k.unref()
	}
}
