package wire

import "unicode/utf8"

// Rules are what a connection accepts.
type Rules struct {
	MaxMessage int
	Masked     bool // the peer is a client
	Deflate    bool
}

// A Message is a whole message or a control frame. Its Op is Continuation if there is none yet.
type Message struct {
	Data     []byte
	Op       Opcode
	Inflated bool
}

// A Scratch holds the last message that a Reader returned. Readers that take turns can share one.
type Scratch struct {
	unmasked []byte
	block    *Block
}

// Release ends the use of that message.
func (s *Scratch) Release() { s.keep(nil) }

func (s *Scratch) keep(b *Block) {
	s.block.Release()
	s.block = b
}

// payload returns a piece as it was before masking, and copies it only if it has to.
func (s *Scratch) payload(h *Header, piece []byte) []byte {
	if h.Masked {
		if cap(s.unmasked) < len(piece) {
			s.unmasked = make([]byte, 0, 2*len(piece))
		}
		piece = h.AppendPayload(s.unmasked, piece)
	}
	return piece[:len(piece):len(piece)]
}

// A Reader turns frames into messages, however their bytes are split. The zero value is between messages, and a
// reader returns to that after each.
type Reader struct {
	frame      Header // the current one with data; its Length is what is still to come
	held       *Block // the message so far, unless it came in one piece
	checked    int32  // so much of that is whole characters
	op         Opcode // of the message
	compressed bool
}

// InMessage reports whether a message has begun and not ended.
func (r *Reader) InMessage() bool { return r.op != Continuation }

// Memory returns how much the reader holds: at most twice the bytes of the message so far, or a few hundred.
func (r *Reader) Memory() int {
	if r.held == nil {
		return 0
	}
	return cap(r.held.Bytes)
}

// Reset drops the message so far.
func (r *Reader) Reset() {
	r.held.Release()
	*r = Reader{}
}

// Next consumes the first n bytes of in, as far as the end of a frame at most, and does not change them. It consumes
// none if in ends inside a header or a control frame. The message lies in in or in scratch. After an error the reader
// needs a Reset.
func (r *Reader) Next(in []byte, rules Rules, scratch *Scratch) (n int, m Message, err *Error) {
	if r.frame.Length == 0 {
		var h Header
		if n, err = h.Parse(in); n == 0 {
			return 0, m, err
		}
		if err = r.check(&h, rules); err != nil {
			return 0, m, err
		}
		if h.Op.isControl() {
			end := n + int(h.Length)
			if len(in) < end {
				return 0, m, nil
			}
			return end, Message{Op: h.Op, Data: scratch.payload(&h, in[n:end])}, nil
		}
		r.frame = h
		if h.Op != Continuation {
			r.op, r.compressed = h.Op, h.Compressed
		}
	}
	piece := in[n:][:min(len(in)-n, int(r.frame.Length))]
	n += len(piece)
	r.frame.Length -= int64(len(piece))
	if r.frame.Length > 0 || !r.frame.Final {
		r.hold(piece)
		return n, m, r.checkTextSoFar()
	}
	m, err = r.finish(piece, rules, scratch)
	return n, m, err
}

func (r *Reader) check(h *Header, rules Rules) *Error {
	switch {
	case h.Masked != rules.Masked:
		return errMasking
	case h.Compressed && (!rules.Deflate || h.Op != Text && h.Op != Binary):
		return errReservedBit
	case h.Op.isControl():
		return nil
	case h.Op == Continuation && !r.InMessage():
		return errContinuation
	case h.Op != Continuation && r.InMessage():
		return errUnfinished
	case h.Length > int64(rules.MaxMessage-len(r.soFar())):
		return errTooLarge
	}
	return nil
}

func (r *Reader) soFar() []byte {
	if r.held == nil {
		return nil
	}
	return r.held.Bytes
}

func (r *Reader) hold(piece []byte) {
	if len(piece) == 0 {
		return
	}
	if r.held == nil {
		r.held = NewBlock(len(piece))
	}
	r.held.grow(len(piece))
	r.held.Bytes = r.frame.AppendPayload(r.held.Bytes, piece)
}

// checkTextSoFar allows for a last character that is cut short, and may yet turn out valid.
func (r *Reader) checkTextSoFar() *Error {
	if r.op != Text || r.compressed {
		return nil
	}
	text := r.soFar()[r.checked:]
	for last := len(text) - 1; last >= max(len(text)-(utf8.UTFMax-1), 0); last-- {
		if utf8.RuneStart(text[last]) {
			if !utf8.FullRune(text[last:]) {
				text = text[:last]
			}
			break
		}
	}
	if !utf8.Valid(text) {
		return errText
	}
	r.checked += int32(len(text))
	return nil
}

// finish returns the message that ends with the given piece.
func (r *Reader) finish(last []byte, rules Rules, scratch *Scratch) (Message, *Error) {
	m, checked := Message{Op: r.op, Inflated: r.compressed}, r.checked
	if r.held == nil {
		m.Data = scratch.payload(&r.frame, last)
	} else {
		r.hold(last)
		m.Data = r.held.Bytes
		scratch.keep(r.held)
	}
	*r = Reader{}
	if m.Inflated {
		inflated, err := inflate(m.Data, rules.MaxMessage)
		scratch.keep(inflated)
		if err != nil {
			return Message{}, err
		}
		m.Data = inflated.Bytes
	}
	if m.Op == Text && !utf8.Valid(m.Data[checked:]) {
		return Message{}, errText
	}
	m.Data = m.Data[:len(m.Data):len(m.Data)] // the rest of a block holds other connections' bytes
	return m, nil
}
