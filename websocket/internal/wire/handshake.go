package wire

import (
	"bytes"
	"crypto/sha1"
	"encoding/base64"
	"strconv"
	"strings"
)

// The sizes of a handshake's key, as bytes and in base64.
const (
	KeySize        = 16
	encodedKeySize = 24
)

// Accept returns the value of Sec-WebSocket-Accept for that of Sec-WebSocket-Key, and whether that is a key.
func Accept(key []byte) (accept [28]byte, ok bool) {
	const guid = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11" // RFC 6455, 1.3

	var memory [encodedKeySize + len(guid)]byte
	if len(key) != encodedKeySize {
		return accept, false
	}
	if n, err := base64.StdEncoding.Decode(memory[:], key); err != nil || n != KeySize {
		return accept, false
	}
	sum := sha1.Sum(append(append(memory[:0], key...), guid...))
	base64.StdEncoding.Encode(accept[:], sum[:])
	return accept, true
}

// IsToken reports whether text is a token of HTTP, as the name of a subprotocol must be.
func IsToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(c rune) bool {
		return c <= ' ' || c > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, c)
	})
}

// NextElement splits the first element off a field that is a list. It may be empty.
func NextElement(list []byte) (element, rest []byte) {
	element, rest, _ = cut(list, ',')
	return element, rest
}

// cut is like [bytes.Cut], but passes over quoted strings, and trims spaces.
func cut(p []byte, separator byte) (before, after []byte, found bool) {
	quoted := false
	for i := 0; i < len(p); i++ {
		switch {
		case p[i] == '"':
			quoted = !quoted
		case quoted && p[i] == '\\':
			i++
		case !quoted && p[i] == separator:
			return bytes.Trim(p[:i], " \t"), bytes.Trim(p[i+1:], " \t"), true
		}
	}
	return bytes.Trim(p, " \t"), nil, false
}

// DeflateOffer is the extension that a client asks for. The window of package flate has a fixed size, so it does not
// offer to use a smaller one.
const DeflateOffer = "permessage-deflate; server_no_context_takeover; client_no_context_takeover"

// AnswerDeflate returns a server's answer to one offered extension, or "" to pass over it.
func AnswerDeflate(offer []byte) string {
	switch p, ok := parseDeflate(offer); {
	case !ok:
		return ""
	case p.serverWindow == absent:
		return DeflateOffer
	case p.serverWindow == maxWindowBits:
		return DeflateOffer + "; server_max_window_bits=15"
	}
	return ""
}

// IsDeflateAnswer reports whether a client can work with an extension that answers DeflateOffer.
func IsDeflateAnswer(answer []byte) bool {
	p, ok := parseDeflate(answer)
	return ok && p.serverForgets != absent && p.clientWindow == absent
}

// A parameter is absent, or has no value, or is the bits of a window.
type parameter int

const (
	absent        parameter = 0
	noValue       parameter = 1
	minWindowBits parameter = 8
	maxWindowBits parameter = 15
)

type deflateParameters struct{ serverForgets, clientForgets, serverWindow, clientWindow parameter }

// parseDeflate reports false for another extension, and for a parameter that is unknown, repeated or invalid.
func parseDeflate(extension []byte) (p deflateParameters, ok bool) {
	name, rest, more := cut(extension, ';')
	if string(name) != "permessage-deflate" {
		return p, false
	}
	for more {
		var assignment []byte
		assignment, rest, more = cut(rest, ';')
		name, text, hasValue := cut(assignment, '=')
		value := noValue
		if hasValue {
			value = parseWindowBits(text)
		}
		var field *parameter
		switch string(name) {
		case "server_no_context_takeover":
			field, ok = &p.serverForgets, !hasValue
		case "client_no_context_takeover":
			field, ok = &p.clientForgets, !hasValue
		case "server_max_window_bits":
			field, ok = &p.serverWindow, value >= minWindowBits
		case "client_max_window_bits":
			field, ok = &p.clientWindow, value != absent
		default:
			return p, false
		}
		if !ok || *field != absent {
			return p, false
		}
		*field = value
	}
	return p, true
}

// parseWindowBits takes a number from 8 to 15, perhaps in quotes. For anything else it returns absent.
func parseWindowBits(text []byte) parameter {
	if len(text) > 2 && text[0] == '"' && text[len(text)-1] == '"' {
		text = bytes.ReplaceAll(text[1:len(text)-1], []byte(`\`), nil)
	}
	for bits := minWindowBits; bits <= maxWindowBits; bits++ {
		if string(text) == strconv.Itoa(int(bits)) {
			return bits
		}
	}
	return absent
}
