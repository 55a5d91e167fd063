package http1_test

import (
	"bufio"
	"math"
	"net/http"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/web/internal/http1"
)

const browser = "GET /shop/items/12345/reviews?page=2&sort=newest HTTP/1.1\r\n" +
	"Host: www.example.com\r\n" +
	"Connection: keep-alive\r\n" +
	"Cache-Control: max-age=0\r\n" +
	"Sec-Ch-Ua: \"Chromium\";v=\"130\", \"Not?A_Brand\";v=\"99\"\r\n" +
	"Sec-Ch-Ua-Mobile: ?0\r\n" +
	"Sec-Ch-Ua-Platform: \"Linux\"\r\n" +
	"Upgrade-Insecure-Requests: 1\r\n" +
	"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/130.0.0.0 Safari/537.36\r\n" +
	"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8\r\n" +
	"Sec-Fetch-Site: same-origin\r\n" +
	"Sec-Fetch-Mode: navigate\r\n" +
	"Referer: https://www.example.com/shop/items/12345\r\n" +
	"Accept-Encoding: gzip, deflate, br, zstd\r\n" +
	"Accept-Language: en-US,en;q=0.9\r\n" +
	"Cookie: session=0123456789abcdef0123456789abcdef; theme=dark\r\n\r\n"

// skip parses one message in reads of the given size, and keeps nothing.
func (r reader) skip(head *http1.Head, body *http1.Body, p []byte, size int) (err error) {
	var n int
	head.Reset()
	for done := false; !done && err == nil; p = p[n:] {
		n, done, err = r.parseHead(head, p[:min(size, len(p))])
	}
	for body.Reset(head.Length); !body.Done() && err == nil; p = p[n:] {
		_, n, err = body.Next(p[:min(size, len(p))], r.limits)
	}
	return err
}

func TestAParserThatIsUsedAgainAllocatesNothing(t *testing.T) {
	for r, inputs := range map[reader][]string{
		requests: {
			browser,
			"TRACE /a%20b?c HTTP/1.1\r\nHost: [::1]:8080\r\n\r\n",
			"GET http://b HTTP/1.0\r\nConnection: a, keep-alive\r\n\r\n",
			post + "Expect: 100-continue\r\nContent-Length: 2\r\n\r\nab",
			chunked + "1;a=\"b\"\r\nc\r\n0\r\nD: e\r\n\r\n",
		},
		responses: {ok + "A: b\r\n c\r\nContent-Length: 1\r\n\r\nd"},
	} {
		for _, input := range inputs {
			head, body, p := new(http1.Head), new(http1.Body), []byte(input)
			allocations := testing.AllocsPerRun(10, func() {
				assert.OK(t, r.skip(head, body, p, len(p)))
				assert.OK(t, r.skip(head, body, p, 1))
			})
			assert.Equal(t, "allocations for "+input, allocations, 0)
		}
	}
}

func TestTheMemoryOfALargeHeadIsNotKept(t *testing.T) {
	head, body, p := new(http1.Head), new(http1.Body), []byte(get+"A: "+strings.Repeat("b", 20<<10)+"\r\n\r\n")
	if testing.AllocsPerRun(2, func() { assert.OK(t, requests.skip(head, body, p, len(p))) }) == 0 {
		t.Error("it was parsed again in the same memory")
	}
}

// Work that grew with the square of these sizes would be about 10^12 steps for each.
func TestParsingTakesLinearTime(t *testing.T) {
	many := func(text string) string { return strings.Repeat(text, 2<<20/len(text)) }
	unlimited := http1.Limits{Bytes: math.MaxInt, Fields: math.MaxInt}
	for responses, inputs := range map[bool][]string{
		false: {
			"GET /" + many("%20") + " HTTP/1.0\r\n\r\n",
			get + "A: " + many("\t") + "\r\n\r\n",
			get + many("c:\n") + "\r\n",
			get + "Connection: " + many(",") + "\r\n\r\n",
			chunked + many("1\r\na\r\n") + "0\r\n\r\n",
		},
		true: {ok + "Content-Length: 0\r\nA: b\r\n" + many(" \n c\n") + "\r\n"},
	} {
		for _, input := range inputs {
			for _, size := range []int{2, len(input)} {
				assert.OK(t, reader{responses, unlimited}.skip(new(http1.Head), new(http1.Body), []byte(input), size))
			}
		}
	}
}

func BenchmarkRequest(b *testing.B) {
	for _, c := range []struct{ name, input string }{{"plain", get + "\r\n"}, {"browser", browser}} {
		b.Run(c.name+"/http1", func(b *testing.B) {
			b.ReportAllocs()
			head, body, p := new(http1.Head), new(http1.Body), []byte(c.input)
			for b.Loop() {
				if err := requests.skip(head, body, p, len(p)); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(c.name+"/ReadRequest", func(b *testing.B) {
			b.ReportAllocs()
			source := new(strings.Reader)
			in := bufio.NewReader(source)
			for b.Loop() {
				source.Reset(c.input)
				if _, err := http.ReadRequest(in); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
