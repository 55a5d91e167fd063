package tlsstream

import (
	"example.com/eddy/buffer"
	"example.com/eddy/stream"
)

// smallRecord is the size below which a record's overhead outweighs a copy.
const smallRecord = 1 << 10

// decrypt is the filter's way in.
func (s *Stream) decrypt(dst, src *buffer.Buffer, _ int, mode stream.Mode) error {
	for hasRecord(src) {
		if err := s.decryptRecord(dst, src); err != nil || mode != stream.Finish {
			return err
		}
	}
	// crypto/tls is never shown the end, which between records it would take for a clean one.
	if mode == stream.Finish && (!s.allowTruncation || src.Len() > 0) {
		return ErrTruncated
	}
	return stream.ErrNeedMore
}

// hasRecord reports whether src begins with a whole record, or with a header that crypto/tls will
// refuse for its length. A part of a record stays where the stream's limits count it.
func hasRecord(src *buffer.Buffer) bool {
	header, ok := src.Contiguous(headerLen)
	return ok && (src.Len() >= headerLen+bodyLen(header) || bodyLen(header) > maxCiphertext)
}

func (s *Stream) decryptRecord(dst, src *buffer.Buffer) error {
	w := &s.wire
	w.src = src
	body := w.nextRecord()
	// There is space for the whole plaintext, so none stays behind. With none at all, Read would
	// not look at the record.
	n, err := s.conn.Read(dst.Reserve(min(max(body, 1), maxPlaintext)))
	_ = dst.Commit(n)
	replies := w.replies
	w.src, w.replies = nil, nil
	if err != nil && err != errDry { //nolint:errorlint // crypto/tls wraps it only to make it permanent
		return err // the reset that follows would drop an alert, and report it as lost output
	}
	if replies != nil {
		s.lower.Write(replies) // refused after CloseWrite, when the peer expects no more
	}
	return nil
}

// encrypt is the filter's way out. Each call takes up to one record's worth.
func (s *Stream) encrypt(dst, src *buffer.Buffer, room int, mode stream.Mode) (err error) {
	s.wire.dst = dst
	if src.Len() > 0 {
		err = s.encryptFront(src, min(max(room, smallRecord), maxPlaintext))
	}
	if err == nil && mode == stream.Finish && src.Len() == 0 {
		err = s.conn.CloseWrite()
	}
	s.wire.dst = nil
	return err
}

func (s *Stream) encryptFront(src *buffer.Buffer, limit int) error {
	p := src.Front()
	if len(p) < min(smallRecord, src.Len()) {
		p, _ = src.Contiguous(min(limit, src.Len()))
	}
	if p == nil {
		return src.Err() // a file range cannot be read
	}
	n, err := s.conn.Write(p[:min(len(p), limit)])
	src.Discard(n)
	return err
}
