package http1

import (
	"bytes"
	"net/http"
)

// Values of Head.Length besides a count of bytes.
const (
	Chunked  = -1
	UntilEOF = -2 // only for a response
)

// A Head is the start line and the fields of a request or a response. The zero value is ready to parse one.
type Head struct {
	Fields
	Summary
	RequestMethod string // for the caller to set before it parses a response
	checkedHost   string // see isHostField
}

// A Summary is what a head means. It is complete once the head is.
type Summary struct {
	HTTP10    bool
	Length    int64 // of the body, as the fields give it: a response to HEAD, for one, still has none
	Close     bool  // the connection does not persist, even if the body has an end of its own
	Upgrade   bool  // Connection lists upgrade, and there is an Upgrade field
	hasStart  bool
	skipped   bool // an empty line before the start line
	targetEnd int

	// Of a request.
	Method   string
	Target   []byte // as it was sent
	Host     []byte // from the target, or else from the field
	RawPath  []byte // "*" for OPTIONS *, and empty for CONNECT
	Path     []byte // decoded
	Query    []byte // without the question mark
	Continue bool   // the client waits for 100 Continue before it sends the body

	// Of a response.
	Status     int
	BadFraming bool // its framing fields are faulty, but it can have no body
}

// Reset empties h, for the next message.
func (h *Head) Reset() {
	h.Fields.Reset()
	h.Summary = Summary{}
}

// Begun reports whether any of the head has been parsed, other than the empty line that may precede it.
func (h *Head) Begun() bool { return len(h.text) > 0 }

// ParseRequest takes bytes from p up to the end of a request's head, and returns how many. Unless it is
// done or has failed, it has taken them all. An error is an [*Error]. After either, h must be reset
// before it is given more.
func (h *Head) ParseRequest(p []byte, limits Limits) (n int, done bool, err error) {
	return h.parse(p, limits, true)
}

// ParseResponse is like ParseRequest. It also accepts folded lines, several lengths that are equal, a status
// line without a reason, and any framing fields in a response that can have no body.
func (h *Head) ParseResponse(p []byte, limits Limits) (n int, done bool, err error) {
	return h.parse(p, limits, false)
}

func (h *Head) parse(p []byte, limits Limits, request bool) (n int, done bool, err error) {
	for n < len(p) && err == nil && !done {
		in := headSection
		if request && !h.hasStart {
			in = requestLineSection
		}
		line, took, scanErr := h.scanLine(p[n:], limits.Bytes, in)
		switch n += took; {
		case line == nil:
			err = scanErr
		case !h.hasStart && len(line) == 0 && !h.skipped:
			h.skipped = true
		case !h.hasStart && request:
			h.hasStart, err = true, h.parseRequestLine(line)
		case !h.hasStart:
			h.hasStart, err = true, h.parseStatusLine(line)
		case len(line) == 0:
			err = h.summarize(request)
			done = err == nil
		case !request && isSpace(line[0]) && h.Len() > 0:
			h.unfold(line)
		default:
			err = h.add(line, limits.Fields)
		}
	}
	return n, done, err
}

var (
	errRequestLine = malformed("the request line is not a method, a target and a version, with one space between")
	errStatusLine  = malformed("the status line is not a version, a space and a status of three digits")
	errVersion     = &Error{505, "only HTTP/1 is supported", ErrMalformed}
)

const versionLen = len("HTTP/1.1")

func (h *Head) parseRequestLine(line []byte) error {
	methodEnd, targetEnd := prefixIn(line, &tokenBytes), len(line)-versionLen-1
	if methodEnd == 0 || methodEnd >= targetEnd || line[methodEnd] != ' ' || line[targetEnd] != ' ' || !IsTarget(line[methodEnd+1:targetEnd]) {
		return errRequestLine
	}
	h.Method, h.targetEnd = methodName(line[:methodEnd]), targetEnd
	return h.parseVersion(line[targetEnd+1:], errRequestLine)
}

// methodName allocates only for an unusual method.
func methodName(p []byte) string {
	for _, method := range [...]string{
		http.MethodGet, http.MethodPost, http.MethodHead, http.MethodPut, http.MethodDelete, http.MethodPatch,
		http.MethodOptions, http.MethodConnect, http.MethodTrace,
	} {
		if string(p) == method {
			return method
		}
	}
	return string(p)
}

func (h *Head) parseStatusLine(line []byte) error {
	const statusEnd = versionLen + len(" 200")
	if len(line) < statusEnd || line[versionLen] != ' ' || len(line) > statusEnd && line[statusEnd] != ' ' {
		return errStatusLine
	}
	status, ok := parseDecimal(line[versionLen+1 : statusEnd])
	if !ok || status < 100 {
		return errStatusLine
	}
	h.Status = int(status)
	return h.parseVersion(line[:versionLen], errStatusLine)
}

func (h *Head) parseVersion(v []byte, badLine error) error {
	switch {
	case string(v[:5]) != "HTTP/" || !isDigit(v[5]) || v[6] != '.' || !isDigit(v[7]):
		return badLine
	case v[5] != '1':
		return errVersion
	}
	h.HTTP10 = v[7] == '0'
	return nil
}

// knownFields are those that decide how a message is read.
type knownFields struct {
	hosts, lengths, codings int // how many there are
	host, coding            []byte
	badLength               bool
	expects, badExpect      bool
	keepAlive               bool
	upgradeListed, upgrade  bool
}

var errExpect = &Error{417, "the only expectation that is supported is 100-continue", ErrMalformed}

func (h *Head) summarize(request bool) error {
	var known knownFields
	for i, at := range h.fields {
		switch h.text[at.name] | 0x20 { // most fields are passed over by their first letter
		case 'c', 'e', 'h', 't', 'u':
			h.note(&known, i)
		}
	}
	// A proxy in front may have read bare LFs differently, and so disagree on where the next request begins.
	h.Close = h.Close || h.HTTP10 && !known.keepAlive || request && h.bareLF
	h.Upgrade = known.upgradeListed && known.upgrade && !h.HTTP10
	switch err := h.chooseFraming(&known, request); {
	case err != nil && !request && h.EndsWithHead():
		h.Length, h.BadFraming = UntilEOF, true
		return nil
	case err != nil || !request:
		return err
	}
	if err := h.parseTarget(&known); err != nil {
		return err
	}
	if known.badExpect {
		return errExpect
	}
	h.Continue = known.expects && !h.HTTP10 && h.Length != 0
	return nil
}

// EndsWithHead reports whether a response has no body, whatever its fields: RFC 9112, 6.3.
func (h *Head) EndsWithHead() bool {
	return h.Status < http.StatusOK || h.Status == http.StatusNoContent || h.Status == http.StatusNotModified ||
		h.RequestMethod == http.MethodHead || h.RequestMethod == http.MethodConnect && h.Status < http.StatusMultipleChoices
}

func (h *Head) note(known *knownFields, i int) {
	switch name, value := h.At(i); {
	case EqualFold(name, "Host"):
		known.hosts, known.host = known.hosts+1, value
	case EqualFold(name, "Connection"):
		for len(value) > 0 {
			var option []byte
			option, value = cutItem(value)
			h.Close = h.Close || EqualFold(option, "close")
			known.keepAlive = known.keepAlive || h.HTTP10 && EqualFold(option, "keep-alive")
			known.upgradeListed = known.upgradeListed || EqualFold(option, "upgrade")
		}
	case EqualFold(name, "Content-Length"):
		length, ok := parseDecimal(value)
		known.badLength = known.badLength || !ok || known.lengths > 0 && length != h.Length
		known.lengths, h.Length = known.lengths+1, length
	case EqualFold(name, "Transfer-Encoding"):
		known.codings, known.coding = known.codings+1, value
	case EqualFold(name, "Upgrade"):
		known.upgrade = true
	case EqualFold(name, "Expect") && len(value) > 0: // an empty list expects nothing
		known.expects = true
		known.badExpect = known.badExpect || !EqualFold(value, "100-continue")
	}
}

var (
	errLength        = malformed("Content-Length is not one field of decimal digits")
	errCoding        = malformed("Transfer-Encoding is not one field that ends in chunked")
	errTwoFramings   = malformed("both Transfer-Encoding and Content-Length")
	errCodingIn10    = malformed("Transfer-Encoding in HTTP/1.0")
	errUnknownCoding = &Error{501, "the only transfer coding that is supported is chunked", ErrMalformed}
)

// chooseFraming follows RFC 9112, 6.3, but refuses whatever two readers could take differently.
func (h *Head) chooseFraming(known *knownFields, request bool) error {
	switch {
	case known.badLength || request && known.lengths > 1:
		return errLength
	case known.codings == 0:
		if known.lengths == 0 && !request {
			h.Length = UntilEOF
		}
		return nil
	case known.lengths > 0:
		return errTwoFramings
	case h.HTTP10:
		return errCodingIn10
	case known.codings > 1:
		return errCoding
	case EqualFold(known.coding, "chunked"):
		h.Length = Chunked
		return nil
	}
	comma := bytes.LastIndexByte(known.coding, ',')
	if comma < 0 || !EqualFold(trim(known.coding[comma+1:]), "chunked") {
		return errCoding
	}
	for coding := range bytes.SplitSeq(known.coding[:comma], []byte(",")) {
		name, _, _ := bytes.Cut(coding, []byte(";"))
		if name = trim(name); !IsToken(name) || EqualFold(name, "chunked") {
			return errCoding
		}
	}
	return errUnknownCoding
}
