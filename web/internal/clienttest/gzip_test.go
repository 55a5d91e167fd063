package clienttest_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/web"
)

const gzipHead = okHead + "Content-Encoding: gzip\r\n"

func TestGzipIsDecodedOnlyIfTheClientAskedForIt(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	p, text := r.warm(), string(streamtest.Noise(300_000))
	packed := compress(text)

	res := r.get(r.url)
	p.answer(sized(gzipHead+"Kept: 1\r\n", packed))
	res.want(200, text)
	assert.Equal(t, "the fields", fmt.Sprint(res.header, res.length), "map[Kept:[1]] -1")

	for _, name := range []string{"Accept-Encoding", "Range"} {
		res = r.do(web.ClientRequest{URL: r.url, Header: fields(name, "mine")})
		wantNoParts(t, p.answer(sized(gzipHead, packed)), "gzip")
		assert.Equal(t, "the coding", res.want(200, packed).header.Get("Content-Encoding"), "gzip")
		assert.Equal(t, "the length", res.length, int64(len(packed)))
	}
	for _, head := range []string{okHead + "Content-Encoding: br\r\n", gzipHead + "Content-Encoding: br\r\n"} {
		res = r.get(r.url)
		p.answer(sized(head, "ok"))
		res.wantOK()
	}
}

func TestBrokenGzipIsAnError(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	wrongSum := []byte(compress("some text"))
	wrongSum[len(wrongSum)-8]++
	for body, err := range map[string]error{string(wrongSum): gzip.ErrChecksum, "this is not gzip": gzip.ErrHeader} {
		res, p := r.get(r.url), r.accept()
		p.answer(sized(gzipHead, body))
		res.wantError(err)
		p.awaitEnd()
	}
}

func TestWholeGzipInABrokenBodyIsAnError(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	res, p, packed := r.get(r.url), r.accept(), compress("ok")
	p.answer(fmt.Sprintf("%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n", gzipHead, len(packed), packed))
	p.Close()
	res.wantError(io.ErrUnexpectedEOF)
}

func TestGzipIsDecodedAsItArrives(t *testing.T) {
	r := newRig(t, web.ClientConfig{})
	res, p, got := r.get(r.url), r.accept(), ""
	res.Stream(func(piece []byte) { got += string(piece) })
	p.answer(gzipHead + "\r\n")
	z := gzip.NewWriter(p)
	for _, word := range []string{"one", "two"} {
		fmt.Fprint(z, word)
		assert.OK(t, z.Flush())
		r.until(word, func() bool { return strings.HasSuffix(got, word) })
	}
	res.passUntilEnd(minute).wantError(web.ErrBodyTimeout)
}

func TestPauseCountsDecodedBytes(t *testing.T) {
	const size = 4 << 20
	r := newRig(t, web.ClientConfig{MaxBody: 1})
	res, got, pausing := r.get(r.url), 0, true
	res.Stream(func(piece []byte) {
		if got += len(piece); pausing {
			res.Pause()
		}
	})
	r.accept().answer(sized(gzipHead, compress(strings.Repeat("a", size))))
	r.until("a piece", func() bool { return got > 0 })
	if r.pass(10 * minute); got > 64<<10 {
		t.Errorf("%d bytes came in spite of the pause", got)
	}
	pausing = false
	res.Resume()
	res.want(200, "")
	assert.Equal(t, "bytes", got, size)
}
