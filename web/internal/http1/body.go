package http1

import "math"

// The limits on chunk extensions, which are checked and dropped.
const (
	maxChunkLine      = 4 << 10
	maxExtensionExtra = 16 << 10 // by which they may outweigh the data
)

// A Body finds the data in the bytes that follow a head. The zero value is one that is done.
type Body struct {
	Trailers Fields // complete once it is done
	decoder
}

type decoder struct {
	state   bodyState
	chunked bool
	left    int64 // of the body or the chunk
	digits  int   // of the chunk's size
	lineLen int
	extra   int64 // bytes of extensions, less bytes of data
}

type bodyState uint8

// Those from inSize to beforeLF follow the grammar of a chunk's line, in RFC 9112, 7.1.1.
const (
	bodyDone bodyState = iota
	inData
	inDataUntilEOF
	afterData
	afterDataCR
	inTrailers

	inSize
	beforeSemicolon
	beforeName
	inName
	afterName
	beforeValue
	inValue
	inQuotes
	afterBackslash
	afterValue
	beforeLF
	failed
)

// Reset readies b for a body of the given [Head.Length].
func (b *Body) Reset(length int64) {
	b.Trailers.Reset()
	switch {
	case length == Chunked:
		b.decoder = decoder{state: inSize, chunked: true}
	case length == UntilEOF:
		b.decoder = decoder{state: inDataUntilEOF}
	case length > 0:
		b.decoder = decoder{state: inData, left: length}
	default:
		b.decoder = decoder{}
	}
}

// Done reports whether the body has ended. One that runs until end of file never has.
func (b *Body) Done() bool { return b.state == bodyDone }

// IsChunked reports whether the body comes in chunks, so that its length is not known.
func (b *Body) IsChunked() bool { return b.chunked }

// Left returns the least number of bytes of data that are still to come.
func (b *Body) Left() int64 {
	if b.state != inData {
		return 0
	}
	return b.left
}

var (
	errChunkSize     = malformed("a chunk's size is not 1 to 16 hexadecimal digits within 63 bits")
	errChunkLine     = malformed("a chunk's line is not a size, extensions and CRLF")
	errChunkEnd      = malformed("a chunk's data does not end in CRLF")
	errLongChunkLine = malformed("a chunk's line is longer than 4 KiB")
	errExtensions    = malformed("the chunk extensions are 16 KiB more than the data")
)

// Next takes n bytes from p: up to the end of the next piece of data, which it returns as a part of p, or of
// the body, or of p. An error is an [*Error], and after one every call with input fails.
func (b *Body) Next(p []byte, trailers Limits) (data []byte, n int, err error) {
	for n < len(p) && err == nil {
		switch b.state {
		case bodyDone:
			return nil, n, nil
		case inDataUntilEOF:
			return p, len(p), nil
		case inData:
			end := n + int(min(b.left, int64(len(p)-n)))
			b.tookData(int64(end - n))
			return p[n:end:end], end, nil
		case inTrailers:
			var took int
			took, err = b.scanTrailer(p[n:], trailers)
			n += took
		default:
			err = b.scanFraming(p[n])
			n++
		}
	}
	if err != nil {
		b.state = failed
	}
	return nil, n, err
}

func (d *decoder) tookData(n int64) {
	d.left, d.extra = d.left-n, d.extra-n
	switch {
	case d.left > 0:
	case d.chunked:
		d.state = afterData
	default:
		d.state = bodyDone
	}
}

func (b *Body) scanTrailer(p []byte, limits Limits) (int, error) {
	line, n, err := b.Trailers.scanLine(p, limits.Bytes, trailerSection)
	switch {
	case line == nil:
	case b.Trailers.bareLF:
		err = errBareLF
	case len(line) == 0:
		b.state = bodyDone
	default:
		err = b.Trailers.add(line, limits.Fields)
	}
	return n, err
}

// scanFraming takes one byte between the data of two chunks.
func (d *decoder) scanFraming(c byte) error {
	digit, isHex := hexDigit(c)
	switch {
	case d.state == afterData && c == '\r':
		d.state = afterDataCR
	case d.state == afterDataCR && c == '\n':
		d.state, d.digits, d.lineLen = inSize, 0, 0
	case d.state == afterData || d.state == afterDataCR:
		return errChunkEnd
	case d.state == inSize && isHex && d.digits < 16 && d.left <= math.MaxInt64>>4:
		d.left, d.digits, d.lineLen = d.left<<4|int64(digit), d.digits+1, d.lineLen+1
	case d.state == inSize && (isHex || d.digits == 0):
		return errChunkSize
	case d.state == beforeLF && c == '\n' && d.left > 0:
		d.state = inData
	case d.state == beforeLF && c == '\n':
		d.state = inTrailers
	default:
		return d.scanExtension(c)
	}
	return nil
}

func (d *decoder) scanExtension(c byte) error {
	switch d.state = d.state.inExtension(c); d.state {
	case failed:
		return errChunkLine
	case beforeLF:
		return nil
	default:
		d.lineLen, d.extra = d.lineLen+1, d.extra+1
	}
	switch {
	case d.lineLen > maxChunkLine:
		return errLongChunkLine
	case d.extra > maxExtensionExtra:
		return errExtensions
	}
	return nil
}

// inExtension returns the state that follows c, from the end of a chunk's size to its CR.
func (s bodyState) inExtension(c byte) bodyState {
	if s == inQuotes || s == afterBackslash {
		return s.inQuotedString(c)
	}
	complete := s == inSize || s == inName || s == inValue || s == afterValue
	switch token := tokenBytes[c]; {
	case c == '\r' && complete:
		return beforeLF
	case c == ';' && (complete || s == beforeSemicolon || s == afterName):
		return beforeName
	case c == '=' && (s == inName || s == afterName):
		return beforeValue
	case c == '"' && s == beforeValue:
		return inQuotes
	case token && (s == beforeName || s == inName):
		return inName
	case token && (s == beforeValue || s == inValue):
		return inValue
	case !isSpace(c) || s == beforeLF:
		return failed
	case s == inName:
		return afterName
	case complete:
		return beforeSemicolon
	}
	return s
}

func (s bodyState) inQuotedString(c byte) bodyState {
	switch {
	case isControl(c):
		return failed
	case s == inQuotes && c == '\\':
		return afterBackslash
	case s == inQuotes && c == '"':
		return afterValue
	}
	return inQuotes
}
