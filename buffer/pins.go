package buffer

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
