package web

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"example.com/eddy/web/internal/http1"
)

// A mountHead is the head of a mounted handler's reply, as it was at the call of WriteHeader.
type mountHead struct {
	status   int
	length   int64 // or -1
	fields   []mountField
	sniffed  string   // the type, if it has none
	trailers []string // the names that it declares

	chunked  bool // the handler wants chunks, however short the body
	sniffs   bool
	noDate   bool
	hijacked bool
}

type mountField struct{ name, value string }

func newMountHead(status int, header http.Header) mountHead {
	h := mountHead{status: status, length: -1, fields: sendableFields(header), sniffs: true}
	encoded := false
	for name, values := range header {
		switch name {
		case "Content-Length":
			if n, err := strconv.ParseUint(header.Get(name), 10, 63); err == nil {
				h.length = int64(n)
			}
		case "Transfer-Encoding":
			encoded = header.Get(name) != ""
		case "Content-Encoding":
			h.sniffs = h.sniffs && header.Get(name) == ""
		case "Content-Type":
			h.sniffs = false
		case "Date":
			h.noDate = true
		case "Trailer":
			h.chunked, h.trailers = true, trailerNames(values)
		default:
			h.chunked = h.chunked || strings.HasPrefix(name, http.TrailerPrefix)
		}
	}
	if encoded {
		h.chunked, h.sniffs, h.length = true, false, -1
	}
	if status == http.StatusNotModified {
		h.length = -1
		h.fields = slices.DeleteFunc(h.fields, func(f mountField) bool { return f.name == "Content-Type" })
	}
	return h
}

// sendableFields treats a header as package net/http does: it sorts the names, drops the bad ones, and
// turns line ends in values into spaces. It does that to other control bytes too, and leaves the framing out.
func sendableFields(header http.Header) []mountField {
	fields := make([]mountField, 0, len(header))
	for name, values := range header {
		if !http1.IsToken(name) || http1.IsFraming(name) {
			continue
		}
		for _, value := range values {
			if !http1.IsValue(value) {
				value = blankControls(value)
			}
			fields = append(fields, mountField{name, value})
		}
	}
	slices.SortStableFunc(fields, func(a, b mountField) int { return cmp.Compare(a.name, b.name) })
	return fields
}

func blankControls(value string) string {
	p := []byte(value)
	for i := range p {
		if !http1.IsValue(p[i : i+1]) {
			p[i] = ' '
		}
	}
	return string(p)
}

// trailerNames returns the names that the values of a Trailer field declare.
func trailerNames(values []string) (names []string) {
	for name := range strings.SplitSeq(strings.Join(values, ","), ",") {
		if name = strings.Trim(name, " \t"); name != "" {
			names = append(names, http.CanonicalHeaderKey(name))
		}
	}
	return names
}

// trailersIn returns the trailers in the header that a handler has left.
func (h *mountHead) trailersIn(header http.Header) []mountField {
	if h.length >= 0 {
		return nil
	}
	trailers := make(http.Header)
	for key, values := range header {
		if name, ok := strings.CutPrefix(key, http.TrailerPrefix); ok || slices.Contains(h.trailers, name) {
			trailers[name] = append(trailers[name], values...)
		}
	}
	return sendableFields(trailers)
}

func (h *mountHead) hasBody() bool { return h.status >= http.StatusOK && hasBody(h.status) }

func (h *mountHead) sniff(body []byte) {
	if h.sniffs && len(body) > 0 {
		h.sniffed = http.DetectContentType(body)
	}
}

// start runs on the loop.
func (h *mountHead) start(w Writer) error {
	if err := w.check(handling); err != nil {
		return err
	}
	x := w.x
	for _, f := range h.fields {
		// The fields have been checked. A type takes the place of one that a middleware has added.
		_ = addHeader(w, f.name, f.value, x.hasType && f.name == "Content-Type")
	}
	if h.sniffed != "" && !x.hasType {
		_ = w.AddHeader("Content-Type", h.sniffed)
	}
	x.hasDate = x.hasDate || h.noDate
	if h.status != http.StatusSwitchingProtocols && (!h.hijacked || x.head.Method != http.MethodConnect || h.status >= 300) {
		return w.Start(h.status, h.length)
	}
	// What follows this head is not HTTP, so it has no framing, and the connection serves no other request.
	x.closes, x.dropsBody = true, true
	return x.writeSwitch(h.status)
}
