package buffer

import (
	"bytes"
	"slices"
)

// maxLead is how much of a separator is left to bytes.Index, which at worst compares all of that at
// each position.
const maxLead = 31

// Index returns the position of the first sep that lies wholly in [from, to),
// or -1. A to past the end means the end. An empty sep is found at from, which
// may be [Buffer.Len] but no later. The time is linear whatever the input.
//
// Index and [Buffer.CopyTo] remember where they last began, so calls whose from
// does not decrease pass over each chunk once in all.
func (b *Buffer) Index(sep []byte, from, to int) int {
	checkCount("Index", min(from, to))
	to = min(to, b.len)
	if len(sep) > to-from {
		return -1
	}
	if len(sep) == 0 {
		return from
	}
	lead := sep[:min(len(sep), maxLead)]
	if front := b.memoryFront(); from < len(front) && len(lead) == len(sep) {
		if i := bytes.Index(front[from:min(to, len(front))], sep); i >= 0 {
			return from + i
		}
		if to <= len(front) {
			return -1
		}
		from = max(from, len(front)-len(sep)+1)
	}
	// Knuth-Morris-Pratt never looks back, so a match may span any number of
	// chunks with only its length carried between them.
	var small [64]int
	border := borders(small[:0], sep)
	found, matched := -1, 0
	start := b.seek(from)
	b.walk(&start, from, to, func(pos int, p []byte) bool {
		for i := 0; i < len(p); i++ {
			if matched == 0 && len(p)-i >= len(lead) {
				skip := bytes.Index(p[i:], lead)
				if skip < 0 {
					i = len(p) - len(lead) // a match may still begin behind this byte
					continue
				}
				i, matched = i+skip+len(lead)-1, len(lead)-1
			}
			matched = advance(sep, border, matched, p[i])
			if matched == len(sep) {
				found = pos + i + 1 - len(sep)
				return false
			}
		}
		return true
	})
	return found
}

// borders appends, for each prefix of sep, the length of the longest shorter
// prefix that is also its suffix.
func borders(border []int, sep []byte) []int {
	border = append(slices.Grow(border, len(sep)), 0)
	for i, c := range sep[1:] {
		border = append(border, advance(sep, border, border[i], c))
	}
	return border
}

// advance returns how much of sep is matched once c follows a partial match.
func advance(sep []byte, border []int, matched int, c byte) int {
	for sep[matched] != c {
		if matched == 0 {
			return 0
		}
		matched = border[matched-1]
	}
	return matched + 1
}

// A LineEnd says what terminates a line.
type LineEnd uint8

// The styles of line ending.
const (
	LFOrCRLF LineEnd = iota // "\n", with a "\r" before it if there is one
	LF                      // "\n"; a "\r" before it is text
	CRLF                    // "\r\n"; a lone "\r" or "\n" is text
	NUL                     // a zero byte
)

// lineScan is how far the search for a line has come.
type lineScan struct {
	cursor   cursor // at or before searched
	searched int    // no terminator ends within this many bytes
	end      LineEnd
	afterCR  bool // the last byte searched is a CR
}

// shift accounts for the removal of the first n bytes.
func (s *lineScan) shift(n int) {
	if n >= s.searched {
		*s = lineScan{}
		return
	}
	s.searched -= n
	s.cursor.shift(n)
}

// search continues through the piece p, which is not empty. Its results are those of [Buffer.FindLine].
func (s *lineScan) search(p []byte) (length, next int, ok bool) {
	if s.afterCR && p[0] == '\n' && (s.end == LFOrCRLF || s.end == CRLF) {
		return s.searched - 1, s.searched + 1, true
	}
	if length, next, ok = s.end.Find(p); ok {
		return s.searched + length, s.searched + next, true
	}
	s.searched, s.afterCR = s.searched+len(p), p[len(p)-1] == '\r'
	return 0, 0, false
}

// Find is [Buffer.FindLine] for bytes that are in one slice.
func (e LineEnd) Find(p []byte) (length, next int, ok bool) {
	terminator := 1
	switch e {
	case LFOrCRLF:
		if length = bytes.IndexByte(p, '\n'); length > 0 && p[length-1] == '\r' {
			length, terminator = length-1, 2
		}
	case LF:
		length = bytes.IndexByte(p, '\n')
	case CRLF:
		length, terminator = bytes.Index(p, []byte("\r\n")), 2
	case NUL:
		length = bytes.IndexByte(p, 0)
	default:
		misuse("Find", "unknown LineEnd")
	}
	if length < 0 {
		return 0, 0, false
	}
	return length, length + terminator, true
}

// FindLine locates the first complete line and consumes nothing. Its text is
// the first length bytes, and its terminator ends at position next.
//
// A search that finds nothing is remembered, so asking again for the same style
// looks only at the bytes appended since.
func (b *Buffer) FindLine(end LineEnd) (length, next int, ok bool) {
	if end > NUL {
		misuse("FindLine", "unknown LineEnd")
	}
	// Loading a leading file range saves reading the same piece for every line.
	front := b.Front()
	if front == nil {
		return 0, 0, false
	}
	s := lineScan{end: end}
	if x := b.extra; x != nil && x.scan.end == end {
		s = x.scan
	}
	if s.searched == 0 {
		if length, next, ok = s.search(front); ok {
			return length, next, true
		}
	}
	b.walk(&s.cursor, s.searched, b.len, func(_ int, p []byte) bool {
		length, next, ok = s.search(p)
		return !ok
	})
	if !ok || b.extra != nil {
		b.ensureExtra().scan = s
	}
	return length, next, ok
}

// ReadLine consumes the first complete line and appends its text, without the
// terminator, to dst. If there is none it consumes nothing and returns dst,
// false.
func (b *Buffer) ReadLine(dst []byte, end LineEnd) ([]byte, bool) {
	length, next, ok := b.FindLine(end)
	if !ok {
		return dst, false
	}
	if front := b.memoryFront(); length <= len(front) {
		dst = append(dst, front[:length]...)
		b.Discard(next)
		return dst, true
	}
	line := slices.Grow(dst, length)[:len(dst)+length]
	if b.CopyTo(line[len(dst):], 0) < length {
		return dst, false
	}
	b.Discard(next)
	return line, true
}
