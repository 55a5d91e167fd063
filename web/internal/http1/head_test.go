package http1_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/web/internal/http1"
)

func TestLineEnds(t *testing.T) {
	for input, closes := range map[string]bool{
		get + "\r\n":                      false,
		"\r\n" + get + "\r\n":             false,
		"\n" + get + "\r\n":               true,
		"GET / HTTP/1.1\nHost: a\n\n":     true,
		"GET / HTTP/1.1\nHost: a\r\n\r\n": true,
		get + "A: b\n\r\n":                true,
		get + "\n":                        true,
	} {
		assert.Equal(t, "Close of "+input, requests.accept(t, input).Close, closes)
	}
	assert.Equal(t, "Close of a response", responses.accept(t, "HTTP/1.1 200 OK\nContent-Length: 0\n\n").Close, false)
	requests.refuse(t, 400, "a CR without", "\r"+get, "GET /\ra HTTP/1.1\r\n", get+"A: b\rc", get+"A: b\r\r\n", get+"\r\r\n")
	responses.refuse(t, 400, "a CR without", "HTTP/1.1 200 O\rK\r\n", ok+"A: b\rc")
	requests.refuse(t, 400, "request line", "\r\n\r\n"+get)
}

func TestTheEmptyLineBeforeAHeadDoesNotBeginIt(t *testing.T) {
	var head http1.Head
	for i, c := range []byte("\r\nG") {
		_, _, err := requests.parseHead(&head, []byte{c})
		assert.OK(t, err)
		assert.Equal(t, "Begun", head.Begun(), c == 'G')
		assert.Equal(t, "Size", head.Size(), i+1)
	}
}

func TestRequestLine(t *testing.T) {
	for _, method := range []string{"GET", "get", "TRACE", "M-SEARCH", "!#$%&'*+-.^_`|~0"} {
		assert.Equal(t, "Method", requests.accept(t, method+" / HTTP/1.0\r\n\r\n").Method, method)
	}
	for minor := range 10 {
		assert.Equal(t, "HTTP10", requests.accept(t, fmt.Sprintf("GET / HTTP/1.%d\r\nHost: a\r\n\r\n", minor)).HTTP10, minor == 0)
	}
	requests.refuse(t, 400, "request line", around("", "\r\n",
		"GET", "GET /", "GET HTTP/1.1", "GET  HTTP/1.1", " / HTTP/1.1", " GET / HTTP/1.1", "GET  / HTTP/1.1", "GET /  HTTP/1.1",
		"GET / HTTP/1.1 ", "GET\t/ HTTP/1.1", "GET /\tHTTP/1.1", "GET /a b HTTP/1.1", "GET /a\tb HTTP/1.1", "G(T / HTTP/1.1",
		"G\xc9T / HTTP/1.1", "GET / http/1.1", "GET / HTTP/1", "GET / HTTP/1.10", "GET / HTTP/01.1", "GET / HTTP/1,1",
		"GET / HTTP/a.1", "GET / HTTP/1.a")...)
	requests.refuse(t, 400, "control byte", "\x16\x03\x01", "GET /\x00", "GET /\x7f", "GET / HTTP/1.1\x0b")
	requests.refuse(t, 505, "only HTTP/1", "GET / HTTP/0.9\r\n", "PRI * HTTP/2.0\r\n", "GET / HTTP/9.1\r\n")
}

func TestStatusLine(t *testing.T) {
	for line, status := range map[string]int{
		"HTTP/1.1 200 OK": 200, "HTTP/1.0 404": 404, "HTTP/1.1 100 ": 100, "HTTP/1.9 999  a\t\xff ": 999,
	} {
		m := responses.accept(t, line+"\r\n\r\n")
		assert.Equal(t, "Status", m.Status, status)
		assert.Equal(t, "HTTP10", m.HTTP10, status == 404)
	}
	responses.refuse(t, 400, "status line", around("", "\r\n", "HTTP/1.1", "HTTP/1.1 20", "HTTP/1.1 2000", "HTTP/1.1 099", "HTTP/1.1 +20",
		"HTTP/1.1 20x", "HTTP/1.1  200", "HTTP/1.1\t200", "HTTP/1.1 200OK", "HTTP/1.1 200\tOK", "http/1.1 200", "ICY 200 OK now")...)
	responses.refuse(t, 400, "control byte", "HTTP/1.1 200 \x00")
	responses.refuse(t, 505, "only HTTP/1", "HTTP/2.0 200 OK\r\n")
}

func TestFieldsKeepTheirOrderRepeatsAndHighBytes(t *testing.T) {
	const lines, want = "b:1\r\nA: \t x \t y\t \r\nB: 2\r\nEmpty:\r\nBlank: \t\r\nC::\xff\x80\r\n\r\n", "b=1|A=x \t y|B=2|Empty=|Blank=|C=:\xff\x80"
	for _, fields := range [][]string{
		requests.accept(t, get+lines).fields[1:], responses.accept(t, ok+lines).fields, requests.accept(t, chunked+"0\r\n"+lines).trailers,
	} {
		assert.Equal(t, "the fields", strings.Join(fields, "|"), want)
	}
}

func TestBadFieldsInAHeadOrATrailer(t *testing.T) {
	for before, r := range map[string]reader{get: requests, ok: responses, chunked + "0\r\n": requests} {
		r.refuse(t, 400, "field name", around(before, "\r\n", "A : b", "A\t: b", ": b", "A", "A b: c", "A(: b", "\xc4: b")...)
		r.refuse(t, 400, "control byte", around(before, "\r\n", "A: \x00", "A: b\x7f", "A\x01: b", "A: 0123456789\t\x1f0123456789")...)
		r.refuse(t, 400, "begins with a space", around(before, "\r\n", " A: b", "\tb", " ")...)
	}
}

func TestEveryByteAtEveryPlaceOfAValue(t *testing.T) {
	for c := range 256 {
		valid := c == '\t' || c >= ' ' && c != 0x7f
		assert.Equal(t, "IsValue", http1.IsValue([]byte{byte(c)}), valid)
		for at := range 17 {
			value := []byte("\xff \t~\x80 !\xa0\xff \t~\x80 !\xa0~z")
			value[at] = byte(c)
			input := get + "A:" + string(value) + "\r\n\r\n"
			if err := requests.readAll(input, len(input), 0)[0].err; (err == nil) != valid {
				t.Errorf("%q: got error %v", value, err)
			}
		}
	}
}

func TestOnlyAResponseHeadMayFoldLines(t *testing.T) {
	for lines, want := range map[string]string{
		"A: b\r\n c":                  "A=b c",
		"A: b \t\r\n\t c \r\n d\nE:f": "A=b c d|E=f",
		"A:\r\n b":                    "A=b",
		"A: b\r\n \r\n c: d":          "A=b c: d",
	} {
		assert.Equal(t, "the fields", strings.Join(responses.accept(t, ok+lines+"\r\n\r\n").fields, "|"), want)
		requests.refuse(t, 400, "begins with a space", get+lines+"\r\n")
		responses.refuse(t, 400, "begins with a space", ok+"Transfer-Encoding: chunked\r\n\r\n0\r\n"+lines+"\r\n")
	}
	responses.refuse(t, 400, "Content-Length", ok+"Content-Length: 1\r\n 2\r\n\r\n")
}

func TestFindMatchesNamesInAnyCaseUntilReset(t *testing.T) {
	var head http1.Head
	_, _, err := requests.parseHead(&head, []byte(get+"X-a: 1\r\nX-^: 2\r\nx-A: 3\r\n\r\n"))
	assert.OK(t, err)
	got := [...]int{head.Find("X-A", 0), head.Find("X-A", 2), head.Find("X-A", 4), head.Find("X-~", 0), head.Find("X", 0)}
	assert.Equal(t, "the positions", got, [...]int{1, 3, -1, -1, -1})
	head.Reset()
	assert.Equal(t, "the position", head.Find("X-A", 0), -1)
	assert.Equal(t, "Resets", head.Resets(), 1)
}

func TestContentLength(t *testing.T) {
	for value, want := range map[string]int64{"0": 0, "7": 7, "007": 7, "9223372036854775807": 1<<63 - 1} {
		assert.Equal(t, "Length", requests.read(t, get+"content-LENGTH:"+value+"\r\n\r\n")[0].Length, want)
	}
	for before, r := range map[string]reader{post: requests, ok: responses} {
		r.refuse(t, 400, "Content-Length", around(before+"Content-Length: ", "\r\n\r\n", "", "+1", "-1", "-0", "1,1", "1 1", "0x1", "1.0", "1;a",
			"\xb9", "9223372036854775808", "18446744073709551617", "1\r\nContent-Length: 2", "x\r\nContent-Length: 0")...)
	}
	const twice = "Content-Length: 1\r\nContent-Length: 1\r\n\r\nx"
	requests.refuse(t, 400, "Content-Length", post+twice)
	assert.Equal(t, "the body", responses.accept(t, ok+twice).body, "x")
}

func TestWithoutFramingARequestHasNoBodyAndAResponseRunsToTheEnd(t *testing.T) {
	assert.Equal(t, "the requests", len(requests.read(t, post+"\r\n"+get+"\r\n")), 2)
	assert.Equal(t, "the body", responses.accept(t, ok+"\r\n"+ok).body, ok)
}

func TestTransferEncoding(t *testing.T) {
	for before, r := range map[string]reader{post: requests, ok: responses} {
		codings := func(values ...string) []string {
			return around(before+"Transfer-Encoding:", "\r\n\r\n0\r\n\r\n", values...)
		}
		for _, input := range codings("chunked", " \tChUnKeD ") {
			assert.Equal(t, "Length", r.accept(t, input).Length, http1.Chunked)
		}
		r.refuse(t, 501, "only transfer coding", codings("gzip, chunked", "a;b=c , identity,CHUNKED")...)
		r.refuse(t, 400, "ends in chunked", codings("", "gzip", "identity", "chunked, gzip", "chunked, chunked", "chunked,", ",chunked",
			"chunked;a", "xchunked", `"chunked"`, "a b, chunked", "chun\u212aed", "chunked\r\nTransfer-Encoding: chunked",
			"gzip\r\nTransfer-Encoding: chunked")...)
		r.refuse(t, 400, "both", codings("chunked\r\nContent-Length: 0")[0], before+"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n")
		r.refuse(t, 400, "HTTP/1.0", strings.Replace(codings("chunked")[0], "1.1", "1.0", 1))
	}
}

func TestConnectionAndExpect(t *testing.T) {
	type meaning struct{ closes, upgrades, continues bool }
	const old = "POST / HTTP/1.0\r\n"
	for head, want := range map[string]meaning{
		post + "Connection: a,\tCLOSE ,b":                    {closes: true},
		post + "Connection: close\r\nConnection: keep-alive": {closes: true},
		post + "Connection: closed, x-close":                 {},
		old + "A: b":                                         {closes: true},
		old + "Connection: Keep-Alive":                       {},
		old + "Connection: keep-alive, close":                {closes: true},
		post + "Connection: a, Upgrade\r\nUpgrade: b":        {upgrades: true},
		post + "Connection: upgrade":                         {},
		post + "Upgrade: b":                                  {},
		old + "Connection: upgrade\r\nUpgrade: b":            {closes: true},
		post + "Expect: 100-Continue\r\nContent-Length: 1":   {continues: true},
		post + "Expect: 100-continue":                        {},
		post + "Expect:\r\nContent-Length: 1":                {},
		old + "Expect: 100-continue\r\nContent-Length: 1":    {closes: true},
	} {
		m := requests.read(t, head+"\r\n\r\nx")[0]
		assert.OK(t, m.err)
		assert.Equal(t, head, meaning{m.Close, m.Upgrade, m.Continue}, want)
	}
	requests.refuse(t, 417, "expectation", around(post+"Expect: ", "\r\n\r\n", "a", "100-continue, a", "a\r\nExpect: 100-continue")...)
	assert.Equal(t, "Continue of a response", responses.accept(t, ok+"Expect: a\r\n\r\n").Continue, false)
}

func TestHost(t *testing.T) {
	for _, host := range []string{"", "a", "A-b.c_d.", "a:", "a:65535", "1.2.3.4:80", "a%20b", "[::1]", "[::ffff:1.2.3.4]:80", "[fe80::1%25eth0]"} {
		assert.Equal(t, "Host", string(requests.accept(t, "GET / HTTP/1.1\r\nhOST: "+host+"\r\n\r\n").Host), host)
	}
	requests.refuse(t, 400, "needs a Host", "GET / HTTP/1.1\r\n\r\n", "GET http://a/ HTTP/1.1\r\n\r\n")
	for _, line := range []string{"GET / HTTP/1.1", "GET / HTTP/1.0", "GET http://a/ HTTP/1.1"} {
		requests.refuse(t, 400, "Host is not", around(line+"\r\nHost: ", "\r\n\r\n", "a\r\nHost: a", "\r\nHost: a", "a b", "a/b", "u@a", "a#", "\xe4",
			":80", "a:b", "a:-1", "a:65536", "a:1:2", "a%", "a%zz", "::1", "[", "[]", "[::1", "[::1]a", "[::g]", "[1.2.3.4]", "[::1%a/b]")...)
	}
	both := requests.read(t, "GET / HTTP/1.1\r\nHost: [::1]\r\n\r\nGET / HTTP/1.1\r\nHost: [::g]\r\n\r\n")
	assert.Equal(t, "the refusal of a bad address after a good one", both[1].refusal(), 400)
}

func TestTargets(t *testing.T) {
	for start, want := range map[string][4]string{ // the host, the raw path, the path and the query
		"GET /":                       {"a", "/", "/", ""},
		"GET //b/../c?d?e=%zz":        {"a", "//b/../c", "//b/../c", "d?e=%zz"},
		"GET /%2541%2f%00+\xff?":      {"a", "/%2541%2f%00+\xff", "/%41/\x00+\xff", ""},
		"GET http://b:80/c%20d?e":     {"b:80", "/c%20d", "/c d", "e"},
		"GET HTTPS://[::1]":           {"[::1]", "/", "/", ""},
		"GET http://b?c/d@e":          {"b", "/", "/", "c/d@e"},
		"OPTIONS *":                   {"a", "*", "*", ""},
		"CONNECT b:443":               {"b:443", "", "", ""},
		"CONNECT [2001:db8::1]:65535": {"[2001:db8::1]:65535", "", "", ""},
	} {
		m := requests.accept(t, start+" HTTP/1.1\r\nHost: a\r\n\r\n")
		assert.Equal(t, "the method and the target", m.Method+" "+string(m.Target), start)
		assert.Equal(t, start, [4]string{string(m.Host), string(m.RawPath), string(m.Path), string(m.Query)}, want)
	}
	const rest = " HTTP/1.1\r\nHost: a\r\n\r\n"
	requests.refuse(t, 400, "absolute URL", around("GET ", rest, "*", "a", "a/b", "?a", "a:80", "http:/a", "http://", "http:///a", "://a/", "1a://b/",
		"http://u@a/", "http://u:p@a/", "http://a:b/", "http://a#b", `http://a\b/`)...)
	requests.refuse(t, 400, "absolute URL", "OPTIONS *?a"+rest)
	requests.refuse(t, 400, "CONNECT", around("CONNECT ", rest, "/", "*", "a", "a:", ":1", "a:1/", "u@a:1", "http://a:1")...)
	requests.refuse(t, 400, "percent escape", around("GET ", rest, "/%", "/%4", "/%4?1", "/%g0", "/%0g", "/%41%", "http://a/%")...)
}

func TestEachLimitJustUnderJustOverAndAtTenTimes(t *testing.T) {
	fill := func(before, after string) func(int) string {
		return func(n int) string { return before + strings.Repeat("a", n-len(before+after)) + after }
	}
	fields := func(before string) func(int) string {
		return func(n int) string { return before + strings.Repeat("A:\r\n", n) + "\r\n" }
	}
	const last = chunked + "0\r\n"
	for name, c := range map[string]struct {
		reader
		limit, status int
		cause         string
		build         func(n int) string
	}{
		"request head":    {requests, 32 << 10, 431, "the head is longer than the limit of 32768 bytes", fill(get+"A: ", "\r\n\r\n")},
		"response head":   {responses, 32 << 10, 431, "the head is longer than the limit of 32768 bytes", fill("HTTP/1.1 200 ", "\r\n\r\n")},
		"trailers":        {requests, 32 << 10, 431, "the trailers are longer than the limit of 32768 bytes", func(n int) string { return last + fill("A: ", "\r\n\r\n")(n) }},
		"request fields":  {requests, 100, 431, "limit of 100", fields("GET / HTTP/1.0\r\n")},
		"response fields": {responses, 100, 431, "limit of 100", fields(ok)},
		"trailer fields":  {requests, 100, 431, "limit of 100", fields(last)},
		"chunk line":      {requests, 4 << 10, 400, "4 KiB", func(n int) string { return chunked + fill("0;", "")(n) + "\r\n\r\n" }},
		"extensions": {requests, 16 << 10, 400, "16 KiB", func(n int) string { // each chunk has 1 KiB more of them than of data
			return chunked + strings.Repeat("1;"+strings.Repeat("a", 1<<10)+"\r\nx\r\n", n>>10-1) + "0" + fill(";", "")(1<<10+n%(1<<10)) + "\r\n\r\n"
		}},
	} {
		t.Run(name, func(t *testing.T) {
			c.accept(t, c.build(c.limit-1))
			c.accept(t, c.build(c.limit))
			over, huge := c.build(c.limit+1), c.build(10*c.limit)
			c.refuse(t, c.status, c.cause, over, huge)
			if end := c.read(t, huge)[0].end; end > len(over) {
				t.Errorf("it went on for %d bytes, though %d are too many", end, len(over))
			}
		})
	}
	line := fill("GET /", " HTTP/1.0\r\n")
	requests.accept(t, line(defaults.Bytes-2)+"\r\n")
	assert.ErrorIs(t, requests.read(t, line(defaults.Bytes))[0].err, io.ErrUnexpectedEOF)
	requests.refuse(t, 431, "the head", line(defaults.Bytes)+"\r\n")
	requests.refuse(t, 414, "request line is longer", line(defaults.Bytes+1), line(10*defaults.Bytes))
}
