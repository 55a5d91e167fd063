package main

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

const (
	maxMessage = 8 << 10
	maxFlood   = 8 << 20 // more than the kernel buffers, so that the server must hold back
)

// text is random, and the same in every process. Each body and message is a piece of it. It is an
// array so that it does not count as heap.
var text [2 * maxFlood]byte

func fillText() {
	random := rand.NewPCG(1, 2)
	for i := 0; i < len(text); i += 8 {
		binary.LittleEndian.PutUint64(text[i:], random.Uint64())
	}
}

// A piece is a part of text.
type piece struct{ from, length int }

func randomPiece(limit int) piece { return piece{rand.N(maxFlood), 1 + rand.N(limit)} }

// parsePiece undoes String.
func parsePiece(name string) (p piece, err error) {
	if _, err := fmt.Sscanf(name, "%d-%d", &p.from, &p.length); err != nil || min(p.from, p.length) < 0 || max(p.from, p.length) > maxFlood {
		return piece{}, fmt.Errorf("%w: %.40q names no piece", errWrong, name)
	}
	return p, nil
}

func (p piece) String() string { return fmt.Sprintf("%d-%d", p.from, p.length) }

func (p piece) bytes() []byte { return text[p.from:][:p.length] }
