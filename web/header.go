package web

import (
	"iter"
	"net/http"

	"example.com/eddy/web/internal/http1"
)

// A Header shows the fields of a message that was received, in their order and with their repeats. Names
// match in any case. It belongs to the loop, and once its request has ended it is empty: it never shows
// another's fields.
//
// Strings are the caller's for good. Byte slices are borrowed until the current callback returns.
type Header struct {
	fields *http1.Fields
	resets uint64
}

var noFields http1.Fields

func headerOf(f *http1.Fields) Header { return Header{f, f.Resets()} }

func (h Header) live() *http1.Fields {
	if h.fields == nil || h.fields.Resets() != h.resets {
		return &noFields
	}
	return h.fields
}

// Get returns the first value of a field, or "" if there is none.
func (h Header) Get(name string) string { return string(h.Peek(name)) }

// Peek is like Get, but lends the bytes. They are nil only if there is no such field.
func (h Header) Peek(name string) []byte {
	for value := range h.each(name) {
		return value
	}
	return nil
}

// Values returns every value of a field.
func (h Header) Values(name string) (values []string) {
	for value := range h.each(name) {
		values = append(values, string(value))
	}
	return values
}

// HasToken reports whether a field that is a list, such as Connection, has token in any case.
func (h Header) HasToken(name, token string) bool {
	for value := range h.each(name) {
		if http1.HasToken(value, token) {
			return true
		}
	}
	return false
}

func (h Header) each(name string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		f := h.live()
		for i := f.Find(name, 0); i >= 0; i = f.Find(name, i+1) {
			if _, value := f.At(i); !yield(value) {
				return
			}
		}
	}
}

// All yields the name and the value of each field.
func (h Header) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for i := 0; i < h.live().Len(); i++ {
			if !yield(h.fields.At(i)) {
				return
			}
		}
	}
}

// Clone returns a copy that is the caller's for good.
func (h Header) Clone() http.Header {
	clone := make(http.Header, h.live().Len())
	for name, value := range h.All() {
		clone.Add(string(name), string(value))
	}
	return clone
}
