package http1

import "strconv"

// AppendField appends a field line. Its parts must have passed [IsToken] and [IsValue].
func AppendField[N, V Text](dst []byte, name N, value V) []byte {
	return append(append(append(append(dst, name...), ": "...), value...), "\r\n"...)
}

// AppendFraming appends the field for a body of the given [Head.Length], if it has one.
func AppendFraming(dst []byte, length int64) []byte {
	switch length {
	case UntilEOF:
		return dst
	case Chunked:
		return append(dst, "Transfer-Encoding: chunked\r\n"...)
	}
	return append(strconv.AppendInt(append(dst, "Content-Length: "...), length, 10), "\r\n"...)
}

// IsFraming reports whether a field is one that AppendFraming writes.
func IsFraming[T Text](name T) bool {
	return EqualFold(name, "Content-Length") || EqualFold(name, "Transfer-Encoding")
}

// AppendChunkSize appends the line that begins a chunk.
func AppendChunkSize(dst []byte, size int) []byte {
	return append(strconv.AppendInt(dst, int64(size), 16), "\r\n"...)
}
