package http1_test

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/web/internal/http1"
)

// A standardMessage is what package net/http has made of one.
type standardMessage struct {
	request         *http.Request // nil for a response
	status          int
	header, trailer http.Header
	body            []byte
}

func (r reader) readStandard(in *bufio.Reader) (m standardMessage, err error) {
	if !r.responses {
		if m.request, err = http.ReadRequest(in); err == nil {
			m.body, err = io.ReadAll(m.request.Body)
			m.header, m.trailer = m.request.Header, m.request.Trailer
		}
		return m, err
	}
	response, err := http.ReadResponse(in, nil)
	if err == nil {
		m.body, err = io.ReadAll(response.Body)
		m.status, m.header, m.trailer = response.StatusCode, response.Header, response.Trailer
	}
	return m, err
}

// compare checks the messages of input against package net/http, and returns how many both have accepted.
func (r reader) compare(t *testing.T, input string, messages []message) int {
	t.Helper()
	source := strings.NewReader(input)
	in := bufio.NewReader(source)
	for i, got := range messages {
		want, err := r.readStandard(in)
		if err != nil || got.err != nil {
			return i
		}
		same := func(what string, got, want string) {
			t.Helper()
			if got != want {
				t.Fatalf("%q, message %d: %s is %q, and in net/http %q", input, i, what, got, want)
			}
		}
		same("the end", fmt.Sprint(got.end), fmt.Sprint(len(input)-source.Len()-in.Buffered()))
		same("the status", fmt.Sprint(got.Status), fmt.Sprint(want.status))
		same("the body", got.body, string(want.body))
		same("the trailer", r.describe(headerOf(got.trailers)), r.describe(want.trailer))
		header := headerOf(got.fields)
		dropRewritten(header, want.header)
		same("the header", r.describe(header), r.describe(want.header))
		if req := want.request; req != nil {
			same("the method", got.Method, req.Method)
			same("the target", string(got.Target), req.RequestURI)
			same("the query", string(got.Query), req.URL.RawQuery)
			if got.Method != http.MethodConnect {
				same("the path", string(got.Path), cmp.Or(req.URL.Path, "/"))
			}
			if !slices.Contains(got.Host, '%') { // which package net/url decodes
				same("the host", string(got.Host), req.Host)
			}
		}
	}
	return len(messages)
}

func headerOf(fields []string) http.Header {
	header := http.Header{}
	for _, field := range fields {
		name, value, _ := strings.Cut(field, "=")
		header.Add(name, value)
	}
	return header
}

// dropRewritten undoes for the comparison what package net/http does to the fields that it acts on.
func dropRewritten(got, want http.Header) {
	for _, name := range []string{"Host", "Transfer-Encoding", "Trailer", "Connection"} {
		if want[name] == nil {
			delete(got, name)
		}
	}
	if lengths := got["Content-Length"]; len(lengths) > 1 {
		got["Content-Length"] = lengths[:1]
	}
	if got.Get("Pragma") == "no-cache" && got["Cache-Control"] == nil {
		delete(want, "Cache-Control")
	}
}

// describe lists the values by name. In a response it ignores how many spaces have taken the place of a fold.
func (r reader) describe(header http.Header) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			if r.responses {
				value = strings.Join(strings.FieldsFunc(value, func(c rune) bool { return c == ' ' }), " ")
			}
			text.WriteString(name + "=" + value + "\n")
		}
	}
	return text.String()
}

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

// generate returns a valid message.
func (r reader) generate(random *rand.Rand) string {
	text := pick(random, "GET /", "POST /a%20b/c?d=%zz", "PUT http://b:80/c?d", "OPTIONS *", "CONNECT b:443", "M-SEARCH //\xff") +
		" HTTP/1.1\r\n" + pick(random, "Host: a\r\n", "host:[::1]:80 \r\n")
	fields := []string{"A: b\r\n", "a:\r\n", "Long-Name:\t c\td \xff \r\n", "Connection: x, close\r\n", "Pragma: no-cache\r\n", "Cookie: e=f; g\n"}
	if r.responses {
		text = pick(random, ok, "HTTP/1.1 404\r\n", "HTTP/1.1 999 \xffa b\n")
		fields = append(fields, "Folded: a \r\n\t b\r\n")
	}
	for range random.IntN(4) {
		text += pick(random, fields...)
	}
	data := func() string { return pick(random, "x", "0\r\n\r\n", get+"\r\n", "\x00\r\n") }
	if random.IntN(2) == 0 {
		body := pick(random, "", data())
		return fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", text, len(body), body)
	}
	text += pick(random, "Transfer-Encoding: chunked\r\n\r\n", "Trailer: T\r\ntransfer-encoding:CHUNKED\r\n\r\n")
	for range random.IntN(3) {
		chunk := data()
		text += fmt.Sprintf(pick(random, "%x", "%04X")+"%s\r\n%s\r\n", len(chunk), pick(random, "", ";a", `;a=b;c="\"; "`), chunk)
	}
	return text + "0\r\n" + pick(random, "", "T: u\r\n", "T: u\r\nContent-Length: 5\r\nt:v\r\n") + "\r\n"
}

// damage replaces up to two bytes of text with something that matters to a parser, most often at a line's start.
func damage(random *rand.Rand, text string) string {
	at := random.IntN(len(text))
	if random.IntN(3) == 0 {
		at = strings.LastIndexByte(text[:at], '\n') + 1
	}
	with := pick(random, "", "\r", "\n", "\r\n", " ", "\t", "\x00", ":", ";", ",", "\"", "%", "0", "1", "f", "-", "+", "\x80",
		"Content-Length: 1\r\n", "Transfer-Encoding: chunked\r\n", "Transfer-Encoding: identity\r\n", "Host: b\r\n")
	return text[:at] + with + text[min(at+random.IntN(3), len(text)):]
}

func TestSeededMessagesAreReadAsNetHTTPReadsThemHoweverTheyAreSplit(t *testing.T) {
	for _, r := range []reader{requests, responses} {
		var refused, compared int
		for seed := range uint64(500) {
			random := rand.New(rand.NewPCG(seed, 0))
			input, valid := r.generate(random)+r.generate(random), seed%4 == 0
			if !valid {
				input = damage(random, input)
			}
			whole := r.read(t, input)
			if both := r.compare(t, input, whole); valid {
				assert.MustEqual(t, fmt.Sprintf("the messages that both accept in %q", input), both, 2)
			} else if whole[len(whole)-1].refusal() != 0 {
				refused++
			} else {
				compared += both
			}
			for cut := 1; cut < len(input) && seed < 60; cut++ {
				r.checkSplit(t, input, whole, cut, len(input))
			}
		}
		if refused < 100 || compared < 100 {
			t.Errorf("too few damaged messages were refused (%d) or compared (%d)", refused, compared)
		}
	}
}

func TestEveryPrefixOfAValidMessageWaits(t *testing.T) {
	for _, r := range []reader{requests, responses} {
		for seed := range uint64(30) {
			input := r.generate(rand.New(rand.NewPCG(seed, 1)))
			for n := range len(input) {
				assert.ErrorIs(t, r.readAll(input[:n], n, 0)[0].err, io.ErrUnexpectedEOF)
			}
		}
	}
}

func (r reader) fuzz(f *testing.F, seeds ...string) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 2))
		seeds = append(seeds, r.generate(random)+r.generate(random))
	}
	for i, seed := range seeds {
		f.Add(seed, uint8(i), uint8(i%3))
	}
	r.limits = http1.Limits{Bytes: 400, Fields: 12} // within the fuzzer's reach
	f.Fuzz(func(t *testing.T, input string, first, later uint8) {
		whole := r.read(t, input)
		r.checkSplit(t, input, whole, int(first), int(later)+1)
		r.compare(t, input, whole)
	})
}

func FuzzRequests(f *testing.F) {
	requests.fuzz(f, "\r\nGET / HTTP/1.0\nConnection: keep-alive\n\n", post+"Transfer-Encoding: gzip;q=1, chunked\r\n\r\n",
		post+"Expect: 100-continue\r\nConnection: upgrade\r\nUpgrade: a\r\nContent-Length: 1\r\n\r\nx")
}

func FuzzResponses(f *testing.F) {
	responses.fuzz(f, "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\n\r\nrest", "HTTP/1.1 304\r\nContent-Length: 5\r\nContent-Length: 5\r\n\r\n",
		"HTTP/1.1 204\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n")
}
