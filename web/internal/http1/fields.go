package http1

import "fmt"

// Limits bound a head, or the trailers of a body.
type Limits struct {
	Bytes  int // with the line ends, and the empty line that ends it
	Fields int
}

// keptBytes is the most memory that Reset keeps for the next message.
const keptBytes = 8 << 10

// Fields are the field lines of a head, or the trailers of a body, in their order. The slices that its
// methods return are valid until it is reset.
type Fields struct {
	text   []byte // the lines, without their ends
	fields []field
	resets uint64
	scanState
}

type scanState struct {
	size      int  // of the input so far
	lineStart int  // in text
	afterCR   bool // the input has ended between a CR and its LF
	bareLF    bool // a line has ended without a CR
}

// A field lies in Fields.text.
type field struct{ name, colon, end int }

// Len returns how many fields there are.
func (f *Fields) Len() int { return len(f.fields) }

// At returns field i. Its value has no outer spaces or tabs.
func (f *Fields) At(i int) (name, value []byte) {
	at := f.fields[i]
	value = trim(f.text[at.colon+1 : at.end])
	return f.text[at.name:at.colon:at.colon], value[:len(value):len(value)]
}

// Find returns the position of the first field called name from position from on, or -1.
func (f *Fields) Find(name string, from int) int {
	for i := from; i < len(f.fields); i++ {
		if at := f.fields[i]; at.colon-at.name == len(name) && EqualFold(f.text[at.name:at.colon], name) {
			return i
		}
	}
	return -1
}

// Remove drops the fields called name, from fields that are complete.
func (f *Fields) Remove(name string) {
	for i := f.Find(name, 0); i >= 0; i = f.Find(name, i) {
		f.fields = append(f.fields[:i], f.fields[i+1:]...)
	}
}

// Resets counts the calls of Reset, by which a holder can tell that its message has gone.
func (f *Fields) Resets() uint64 { return f.resets }

// Size returns how much input has been parsed.
func (f *Fields) Size() int { return f.size }

// Reset empties f, for the next message.
func (f *Fields) Reset() {
	f.text, f.fields = f.text[:0], f.fields[:0]
	if cap(f.text) > keptBytes {
		f.text, f.fields = nil, nil
	}
	f.resets, f.scanState = f.resets+1, scanState{}
}

var (
	errControl = malformed("a control byte in a head or a trailer")
	errBareCR  = malformed("a CR without an LF")
	errBareLF  = malformed("an LF without a CR in a chunked body")
	errFolded  = malformed("a field line that begins with a space or a tab")
	errName    = malformed("a field name that is not a token, or is not followed at once by a colon")
)

// A section is the part of a message that a line belongs to.
type section uint8

const (
	requestLineSection section = iota
	headSection
	trailerSection
)

// scanLine takes the next line, or as much of it as p holds. It returns the line once that is whole, and
// otherwise nil.
func (f *Fields) scanLine(p []byte, limit int, in section) (line []byte, n int, err error) {
	room := p[:min(len(p), limit-f.size)]
	if !f.afterCR {
		n = indexControl(room)
		f.text = append(f.text, room[:n]...)
		if n < len(room) && room[n] == '\r' {
			f.afterCR, n = true, n+1
		}
	}
	f.size += n
	switch {
	case n == len(p):
		return nil, n, nil
	case n == len(room):
		return nil, n, tooLarge(in, limit)
	case room[n] == '\n':
		if f.text == nil {
			f.text = make([]byte, 0, 512)
		}
		line = f.text[f.lineStart:]
		f.size, f.lineStart, f.afterCR, f.bareLF = f.size+1, len(f.text), false, f.bareLF || !f.afterCR
		return line, n + 1, nil
	case f.afterCR:
		return nil, n, errBareCR
	}
	return nil, n, errControl
}

func tooLarge(in section, limit int) error {
	status, what := 431, "the head is"
	switch in {
	case requestLineSection:
		status, what = 414, "the request line is"
	case trailerSection:
		what = "the trailers are"
	default:
	}
	return &Error{status, fmt.Sprintf("%s longer than the limit of %d bytes", what, limit), ErrHeadTooLarge}
}

// add takes the line that scanLine has just returned, which is not empty, as a field.
func (f *Fields) add(line []byte, limit int) error {
	colon := prefixIn(line, &tokenBytes)
	switch {
	case isSpace(line[0]):
		return errFolded
	case colon == 0 || colon == len(line) || line[colon] != ':':
		return errName
	case len(f.fields) == limit:
		return &Error{431, fmt.Sprintf("more fields than the limit of %d", limit), ErrHeadTooLarge}
	}
	start := len(f.text) - len(line)
	f.fields = append(f.fields, field{start, start + colon, len(f.text)})
	return nil
}

// unfold joins the line that scanLine has just returned to the field before it, with one space.
func (f *Fields) unfold(line []byte) {
	last := &f.fields[len(f.fields)-1]
	for isSpace(f.text[last.end-1]) {
		last.end--
	}
	f.text = append(append(f.text[:last.end], ' '), trim(line)...)
	last.end, f.lineStart = len(f.text), len(f.text)
}
