package main

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func want[T comparable](got, expected T) {
	if got != expected {
		panic(fmt.Sprintf("got %v, want %v", got, expected))
	}
}

func wantBytes(got, expected []byte) {
	if !bytes.Equal(got, expected) {
		panic(fmt.Sprintf("got %d bytes that differ from the %d expected", len(got), len(expected)))
	}
}

// text returns n letters and spaces, the same each time.
func text(n int) []byte {
	const letters = "eeeettaaoinshrdlucmfwypvbgkqjxz    "
	p, random := make([]byte, n), rand.New(rand.NewPCG(uint64(n), 0))
	for i := range p {
		p[i] = letters[random.IntN(len(letters))]
	}
	return p
}

// pieces cuts about a megabyte of text into pieces whose lengths vary round the mean by half of it.
func pieces(mean int) (all [][]byte) {
	random := rand.New(rand.NewPCG(uint64(mean), 0))
	for rest := text(1<<20 + 2*mean); len(rest) >= 2*mean; {
		n := mean/2 + random.IntN(mean+1)
		all, rest = append(all, rest[:n:n]), rest[n:]
	}
	return all
}

func sizeName(n int) string {
	switch {
	case n%(1<<20) == 0:
		return strconv.Itoa(n>>20) + "M"
	case n%(1<<10) == 0:
		return strconv.Itoa(n>>10) + "K"
	}
	return strconv.Itoa(n)
}

// A checker is a writer that panics unless it is given one unit again and again.
type checker struct {
	unit    int
	pattern []byte // enough units for a comparison to be long
	total   int
	scratch []byte
}

func newChecker(unit []byte) *checker {
	return &checker{unit: len(unit), pattern: bytes.Repeat(unit, 1+(16<<10)/len(unit))}
}

func (c *checker) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		expected := c.pattern[c.total%c.unit:]
		n := min(len(rest), len(expected))
		wantBytes(rest[:n], expected[:n])
		rest, c.total = rest[n:], c.total+n
	}
	return len(p), nil
}

// expect reads n units.
func (c *checker) expect(r io.Reader, n int) {
	if c.scratch == nil {
		c.scratch = make([]byte, 128<<10)
	}
	for end := c.total + n*c.unit; c.total < end; {
		got, err := r.Read(c.scratch[:min(end-c.total, len(c.scratch))])
		if _, _ = c.Write(c.scratch[:got]); c.total < end {
			must(err)
		}
	}
}

// readToEnd reads into p, which must have room to spare.
func readToEnd(r io.Reader, p []byte) []byte {
	n, err := io.ReadFull(r, p)
	want(err, io.ErrUnexpectedEOF)
	return p[:n]
}
