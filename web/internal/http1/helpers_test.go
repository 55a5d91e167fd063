package http1_test

import (
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"example.com/eddy/web/internal/http1"
)

var defaults = http1.Limits{Bytes: 32 << 10, Fields: 100}

const (
	get     = "GET / HTTP/1.1\r\nHost: a\r\n"
	post    = "POST / HTTP/1.1\r\nHost: a\r\n"
	chunked = post + "Transfer-Encoding: chunked\r\n\r\n"
	ok      = "HTTP/1.1 200 OK\r\n"
)

// A message is all that the parser has made of one.
type message struct {
	http1.Summary
	fields, trailers []string // each as "name=value"
	body             string
	end              int   // in the input, or where the parser has stopped
	err              error // io.ErrUnexpectedEOF if it waits for more
}

// refusal returns the status of the fault in m, or zero.
func (m message) refusal() int {
	if fault, isFault := errors.AsType[*http1.Error](m.err); isFault {
		return fault.Status
	}
	return 0
}

// A reader uses the parser as a connection does.
type reader struct {
	responses bool
	limits    http1.Limits
}

var (
	requests  = reader{false, defaults}
	responses = reader{true, defaults}
)

func (r reader) parseHead(h *http1.Head, p []byte) (int, bool, error) {
	if r.responses {
		return h.ParseResponse(p, r.limits)
	}
	return h.ParseRequest(p, r.limits)
}

// readAll returns the messages of input, up to the first that fails. The first read has the given size, and
// the others have size later. Each is overwritten once the parser has taken it.
func (r reader) readAll(input string, first, later int) (all []message) {
	var (
		head http1.Head
		body http1.Body
		at   int
	)
	memory, readEnd := []byte(input), min(first, len(input))
	feed := func(parse func(p []byte) (int, error)) error {
		if at == len(input) {
			return io.ErrUnexpectedEOF
		}
		if at == readEnd {
			readEnd += min(later, len(input)-at)
		}
		n, err := parse(memory[at:readEnd:readEnd])
		clear(memory[at : at+n])
		at += n
		return err
	}
	for len(all) == 0 || at < len(input) && all[len(all)-1].err == nil {
		var m message
		head.Reset()
		for done := false; !done && m.err == nil; {
			m.err = feed(func(p []byte) (n int, err error) {
				n, done, err = r.parseHead(&head, p)
				return n, err
			})
		}
		length := head.Length
		if r.responses && (head.Status < 200 || head.Status == http.StatusNoContent || head.Status == http.StatusNotModified) {
			length = 0
		}
		var content strings.Builder
		for body.Reset(length); !body.Done() && m.err == nil && (length != http1.UntilEOF || at < len(input)); {
			m.err = feed(func(p []byte) (int, error) {
				data, n, err := body.Next(p, r.limits)
				content.Write(data)
				return n, err
			})
		}
		m.Summary, m.fields, m.trailers, m.body, m.end = head.Summary, list(&head.Fields), list(&body.Trailers), content.String(), at
		for _, p := range []*[]byte{&m.Target, &m.Host, &m.RawPath, &m.Path, &m.Query} {
			*p = []byte(string(*p))
		}
		all = append(all, m)
	}
	return all
}

func list(f *http1.Fields) (lines []string) {
	for i := range f.Len() {
		name, value := f.At(i)
		lines = append(lines, string(name)+"="+string(value))
	}
	return lines
}

// read returns the messages of input, and checks that they are the same if it comes byte by byte.
func (r reader) read(t *testing.T, input string) []message {
	t.Helper()
	whole := r.readAll(input, len(input), 0)
	r.checkSplit(t, input, whole, 1, 1)
	return whole
}

func (r reader) checkSplit(t *testing.T, input string, whole []message, first, later int) {
	t.Helper()
	if split := r.readAll(input, first, later); !reflect.DeepEqual(split, whole) {
		t.Fatalf("%.300q in reads of %d and then %d is\n%.300v, and in one read\n%.300v", input, first, later, split, whole)
	}
}

// accept returns the message that is the whole of input.
func (r reader) accept(t *testing.T, input string) message {
	t.Helper()
	m := r.read(t, input)[0]
	if m.err != nil || m.end != len(input) {
		t.Errorf("%.200q: stopped at %d of %d with error %v", input, m.end, len(input), m.err)
	}
	return m
}

// refuse checks that each input fails with status, and with an error that has cause in its text.
func (r reader) refuse(t *testing.T, status int, cause string, inputs ...string) {
	t.Helper()
	kind := http1.ErrMalformed
	if status == http.StatusRequestURITooLong || status == http.StatusRequestHeaderFieldsTooLarge {
		kind = http1.ErrHeadTooLarge
	}
	for _, input := range inputs {
		m := r.read(t, input)[0]
		if m.refusal() != status || !errors.Is(m.err, kind) || !strings.Contains(m.err.Error(), cause) {
			t.Errorf("%.200q: got %d and error %v, want %d and %q", input, m.refusal(), m.err, status, cause)
		}
	}
}

// around returns each of the middles between the same two texts.
func around(before, after string, middles ...string) (all []string) {
	for _, middle := range middles {
		all = append(all, before+middle+after)
	}
	return all
}
