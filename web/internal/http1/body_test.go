package http1_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/web/internal/http1"
)

func TestChunkLines(t *testing.T) {
	const rest = "\r\n0123456789\r\n0\r\n\r\n"
	for _, input := range around(chunked, rest, "a", "A", "000000000000000a", "a;b", "a;b=c;d;e=f", `a;b=""`, "a;b=\"\\\";\t \xff\\\\\";c",
		"a \t; b \t= c ;d ; e=\"f\" ;g") {
		assert.Equal(t, "the body", requests.accept(t, input).body, "0123456789")
	}
	requests.refuse(t, 400, "chunk's size", around(chunked, rest, "", " a", "+a", "-a", "g", ";b", "0000000000000000a", "8000000000000000",
		"1000000000000000a")...)
	requests.refuse(t, 400, "chunk's line", around(chunked, rest, "0xa", "a ", "a a", "a,", "a\n", "a\r", "a\r ", "a;", "a;;b", "a;=c", "a;b=", "a;b ",
		"a;b c", "a;b=c d", "a;b=c ", "a;b=c=d", "a;b\n", "a;b=\x00", `a;"b"`, `a;b="c`, `a;b="c\`, `a;b="c"d`, `a;b=c"d"`, "a;b=\"\n\"", "a;\xff")...)
	assert.ErrorIs(t, requests.read(t, chunked+"7fffffffffffffff"+rest)[0].err, io.ErrUnexpectedEOF)
}

func TestChunkDataEndsInCRLF(t *testing.T) {
	requests.refuse(t, 400, "does not end in CRLF", around(chunked+"1\r\na", "0\r\n\r\n", "", "\n", "\r", "b\r\n", "\r\r\n")...)
}

func TestTrailersNeedCRLF(t *testing.T) {
	requests.refuse(t, 400, "an LF without", around(chunked+"0\r\n", "", "\n", "A: b\n", "A: b\r\n\n")...)
	requests.refuse(t, 400, "a CR without", around(chunked+"0\r\n", "", "\rA", "A: b\rc")...)
}

func TestTrailersStayApartAndDoNotAffectFraming(t *testing.T) {
	all := requests.read(t, chunked+"0\r\nContent-Length: 5\r\nConnection: close\r\nHost: b\r\n\r\n"+get+"\r\n")
	assert.MustEqual(t, "the requests", len(all), 2)
	first, second := all[0], all[1]
	assert.Equal(t, "the first", fmt.Sprint(len(first.fields), len(first.trailers), first.Close, " "+string(first.Host)), "2 3 false a")
	assert.Equal(t, "the second", fmt.Sprint(second.Method, second.trailers, second.err), "GET[] <nil>")
}

func TestDataMakesRoomForExtensions(t *testing.T) {
	requests.accept(t, chunked+strings.Repeat("40;"+strings.Repeat("a", 63)+"\r\n"+strings.Repeat("x", 64)+"\r\n", 400)+"0\r\n\r\n")
}

func TestABodyThatHasFailedNeverGoesOn(t *testing.T) {
	for bad, rest := range map[string]string{"1\r\nab": "\r\n0\r\n\r\n", "g": "0\r\n\r\n", "0\r\nA\r\n": "\r\n"} {
		var body http1.Body
		body.Reset(http1.Chunked)
		var err error
		for p, n := []byte(bad), 0; err == nil && len(p) > 0; p = p[n:] {
			_, n, err = body.Next(p, defaults)
		}
		assert.ErrorIs(t, err, http1.ErrMalformed)
		_, _, err = body.Next([]byte(rest), defaults)
		assert.ErrorIs(t, err, http1.ErrMalformed)
		assert.Equal(t, "Done", body.Done(), false)
	}
}

func TestLeftCountsTheDataThatIsKnownToFollow(t *testing.T) {
	for _, c := range []struct {
		length int64
		input  string
		left   int64
	}{{5, "ab", 3}, {2, "abc", 0}, {http1.Chunked, "5\r\nab", 3}, {http1.Chunked, "5", 0}, {http1.UntilEOF, "ab", 0}} {
		var body http1.Body
		body.Reset(c.length)
		_, _, err := body.Next([]byte(c.input), defaults)
		assert.OK(t, err)
		assert.Equal(t, "Left after "+c.input, body.Left(), c.left)
	}
}

func TestWhatIsAppendedIsReadBack(t *testing.T) {
	const data = "abcdefghijklmnopqrstuvwxyz"
	for length, body := range map[int64]string{
		int64(len(data)): data,
		http1.UntilEOF:   data,
		http1.Chunked:    string(http1.AppendChunkSize(nil, len(data))) + data + "\r\n0\r\n\r\n",
	} {
		m := responses.accept(t, string(http1.AppendFraming(http1.AppendField([]byte(ok), "A", []byte("b")), length))+"\r\n"+body)
		assert.Equal(t, "the message", fmt.Sprintln(m.fields[0], m.Length, m.body), fmt.Sprintln("A=b", length, data))
		for _, field := range m.fields {
			name, _, _ := strings.Cut(field, "=")
			assert.Equal(t, "IsFraming of "+name, http1.IsFraming(name), name != "A")
		}
	}
}
