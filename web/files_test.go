package web_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/web"
)

// filesRoot makes a root with the given files. Beside it lies outside.txt.
func filesRoot(t *testing.T, files map[string]string) *os.Root {
	t.Helper()
	eddytest.CheckLeaks(t)
	dir := filepath.Join(t.TempDir(), "root")
	assert.OK(t, os.Mkdir(dir, 0o700))
	assert.OK(t, os.WriteFile(filepath.Join(dir, "..", "outside.txt"), []byte("outside"), 0o600))
	for name, content := range files {
		filesPut(t, dir, name, content)
	}
	root := assert.Must(os.OpenRoot(dir))
	t.Cleanup(func() { root.Close() })
	return root
}

func filesPut(t *testing.T, dir, name, content string) {
	t.Helper()
	path := filepath.Join(dir, name)
	assert.OK(t, os.MkdirAll(filepath.Dir(path), 0o700))
	assert.OK(t, os.WriteFile(path, []byte(content), 0o600))
}

// filesNoise returns bytes in which a misplaced piece shows.
func filesNoise(n int) string {
	p := make([]byte, n)
	assert.Must(rand.NewChaCha8([32]byte{}).Read(p))
	return string(p)
}

func filesVisit(t *testing.T, root *os.Root, config web.FilesConfig) *visitor {
	t.Helper()
	return newSite(t, web.Files(root, config), web.Config{}).dial("")
}

func filesGet(v *visitor, target string, status int, body string, fields ...string) *http.Response {
	v.t.Helper()
	if status >= 300 && status != 304 {
		body = http.StatusText(status) + "\n"
	}
	v.send(request("GET "+target, fields...))
	response, got := v.reply()
	if response.StatusCode != status || got != body {
		v.t.Errorf("%s %q: got %d and %.40q, want %d and %.40q", target, fields, response.StatusCode, got, status, body)
	}
	return response
}

func TestFilesOfEverySize(t *testing.T) {
	files := map[string]string{}
	for _, size := range []int{0, 1, 4096, 16 << 10, 16<<10 + 1, 3 << 20} {
		files[fmt.Sprint(size)] = filesNoise(size)
	}
	v := filesVisit(t, filesRoot(t, files), web.FilesConfig{})
	for name, content := range files {
		v.send(request("HEAD /" + name))
		head := assert.Must(http.ReadResponse(v.in, &http.Request{Method: "HEAD"}))
		get := filesGet(v, "/"+name, 200, content)
		head.Header.Del("Date")
		get.Header.Del("Date")
		assert.Equal(t, "head of HEAD", fmt.Sprint(head.Header), fmt.Sprint(get.Header))
		assert.Equal(t, "length", get.ContentLength, int64(len(content)))
	}
}

func TestFilesTypesAndMethods(t *testing.T) {
	files := web.Files(filesRoot(t, map[string]string{"a.png": "x", "b": "<html>"}), web.FilesConfig{})
	v := newSite(t, func(w web.Writer, r web.Request) {
		if r.RawQuery() != "" {
			assert.OK(t, w.AddHeader("Content-Type", r.RawQuery()))
		}
		files(w, r)
	}, web.Config{}).dial("")
	assert.Equal(t, "type", filesGet(v, "/a.png", 200, "x").Header.Get("Content-Type"), "image/png")
	assert.Equal(t, "type", filesGet(v, "/b", 200, "<html>").Header.Get("Content-Type"), "application/octet-stream")
	assert.Equal(t, "type", fmt.Sprint(filesGet(v, "/a.png?x/y", 200, "x").Header["Content-Type"]), "[x/y]")
	v.send(request("DELETE /b"))
	assert.Equal(t, "Allow", v.expect(405, "Method Not Allowed\n").Header.Get("Allow"), "GET, HEAD")
}

func TestFilesPaths(t *testing.T) {
	root := filesRoot(t, map[string]string{
		"index.html": "top", "a b.txt": "a", "d/index.html": "d", "d/f": "f", "bare/f": "", ".env": "dot", "d/.git/f": "dot",
		"odd/index.html/f": "", "%2e": "once", "a~1": "short", "a~b~": "tilde",
	})
	for _, dotFiles := range []bool{false, true} {
		v := filesVisit(t, root, web.FilesConfig{DotFiles: dotFiles})
		for target, body := range map[string]string{"/": "top", "/a%20b.txt?q": "a", "/d/": "d", "/d/f": "f", "/%252e": "once", "/a~b~": "tilde", "http://test/d/f": "f"} {
			filesGet(v, target, 200, body)
		}
		for _, target := range []string{
			"/none", "/bare/", "/odd/", "/d/f/", "/d/f/x", "/../outside.txt", "/d/../../outside.txt", "/%2e%2e/outside.txt",
			"/..%2foutside.txt", `/..\outside.txt`, "/..%5coutside.txt", `/d\f`, "/d%2Ff", "/d//f", "//d", "//", "/d/./f", "/d/../d/f",
			"/.", "/..", "/d/f%00", "/NUL", "/d/f::$DATA", "/" + strings.Repeat("n", 5000),
		} {
			filesGet(v, target, 404, "")
		}
		for _, target := range []string{"/.env", "/%2Eenv", "/d/.git/f"} {
			filesGet(v, target, map[bool]int{false: 404, true: 200}[dotFiles], "dot")
		}
		filesGet(v, "/a~1", map[bool]int{false: 404, true: 200}[dotFiles || runtime.GOOS != "windows"], "short")
		assert.Equal(t, "Location", filesGet(v, "/%64?a=b", 301, "").Header.Get("Location"), "./%64/?a=b")
	}
}

func TestFilesUnderAPrefixOrByName(t *testing.T) {
	root := filesRoot(t, map[string]string{"index.html": "top", "f": "f", "d/index.html": "d"})
	var router web.Router
	byName := web.Files(root, web.FilesConfig{Name: func(r web.Request) string { return r.PathValue("name") }})
	router.Handle("/.s/{name...}", byName)
	router.Handle("/.s", byName)
	for _, handler := range []web.Handler{
		web.Files(root, web.FilesConfig{Prefix: "/.s/"}), web.Files(root, web.FilesConfig{Prefix: "/.s"}), router.Serve,
	} {
		v := newSite(t, handler, web.Config{}).dial("")
		filesGet(v, "/.s/", 200, "top")
		filesGet(v, "/.s/f", 200, "f")
		filesGet(v, "/.s/d/", 200, "d")
		filesGet(v, "/.s/%2e%2e/outside.txt", 404, "")
		assert.Equal(t, "Location", filesGet(v, "/.s", 301, "").Header.Get("Location"), "./.s/")
		assert.Equal(t, "Location", filesGet(v, "/.s/d", 301, "").Header.Get("Location"), "./d/")
		filesGet(v, "/f", 404, "")
		filesGet(v, "/.sf", 404, "")
	}
}

func TestFilesPreconditionsAndRanges(t *testing.T) {
	for _, size := range []int{100, 100_000} {
		all := filesNoise(size)
		root := filesRoot(t, map[string]string{"f": all, "empty": ""})
		v := filesVisit(t, root, web.FilesConfig{})
		first := filesGet(v, "/f", 200, all).Header
		etag, now := first.Get("ETag"), first.Get("Last-Modified")
		assert.Equal(t, "Last-Modified", now, assert.Must(root.Stat("f")).ModTime().UTC().Format(http.TimeFormat))
		const past = "Sat, 01 Jan 2000 00:00:00 GMT"
		for _, c := range []struct {
			fields             string
			status             int
			body, contentRange string
		}{
			{"If-None-Match: " + etag, 304, "", ""},
			{`If-None-Match: "x"|If-None-Match: W/` + etag, 304, "", ""},
			{"If-Modified-Since: " + now, 304, "", ""},
			{"If-Modified-Since: " + past, 200, all, ""},
			{`If-None-Match: "x"|If-Modified-Since: ` + now, 200, all, ""},
			{`If-Match: "x"|If-None-Match: ` + etag, 412, "", ""},
			{"If-Unmodified-Since: " + past, 412, "", ""},
			{"If-Match: " + etag + "|If-Unmodified-Since: " + past, 200, all, ""},
			{"Range: bytes=0-0|If-None-Match: *", 304, "", ""},
			{"Range: bytes=10-19", 206, all[10:20], "10-19"},
			{"Range: bytes=7-", 206, all[7:], fmt.Sprint("7-", size-1)},
			{"Range: bytes=-5|If-Range: " + etag, 206, all[size-5:], fmt.Sprintf("%d-%d", size-5, size-1)},
			{"Range: bytes=0-0|If-Range: " + now, 206, all[:1], "0-0"},
			{`Range: bytes=0-0|If-Range: "x"`, 200, all, ""},
			{"Range: bytes=0-0|If-Range: " + past, 200, all, ""},
			{"Range: bytes=0-0,5-6", 200, all, ""},
			{"Range: lines=0-0", 200, all, ""},
			{fmt.Sprintf("Range: bytes=%d-", size), 416, "", "*"},
			{"Range: bytes=-0", 416, "", "*"},
		} {
			got := filesGet(v, "/f", c.status, c.body, strings.Split(c.fields, "|")...).Header
			if c.contentRange != "" {
				c.contentRange = fmt.Sprintf("bytes %s/%d", c.contentRange, size)
			}
			assert.Equal(t, c.fields+": Content-Range", got.Get("Content-Range"), c.contentRange)
			assert.Equal(t, c.fields+": has the ETag", got.Get("ETag") == etag, c.status < 400)
		}
		filesGet(v, "/empty", 200, "", "Range: bytes=-5")
	}
}

func TestFilesAreNeverStale(t *testing.T) {
	root := filesRoot(t, nil)
	v := filesVisit(t, root, web.FilesConfig{})
	etag := `"none"`
	for i := range 10 {
		filesGet(v, "/f", 404, "")
		filesPut(t, root.Name(), "f", fmt.Sprint(i))
		assert.OK(t, os.Chtimes(filepath.Join(root.Name(), "f"), time.Time{}, time.Unix(1e9, int64(i)*1e6)))
		etag = filesGet(v, "/f", 200, fmt.Sprint(i), "If-None-Match: "+etag).Header.Get("ETag")
		assert.OK(t, os.Remove(filepath.Join(root.Name(), "f")))
	}
}

func TestFilesAskedForAtOnceReachTheirOwnClients(t *testing.T) {
	noise, files := filesNoise(40_000), map[string]string{}
	for i := range 20 {
		files[fmt.Sprint(i)] = noise[i : i*2000+100]
	}
	s := newSite(t, web.Files(filesRoot(t, files), web.FilesConfig{}), web.Config{})
	var visitors []*visitor
	for range 60 {
		visitors = append(visitors, s.dial(""))
	}
	s.do(func() { // so that one iteration finds them all
		for i, v := range visitors {
			v.send(request(fmt.Sprint("GET /", i%20), fmt.Sprintf("Range: bytes=%d-", i)))
		}
	})
	for i, v := range visitors {
		v.expect(206, files[fmt.Sprint(i%20)][i:])
	}
}

// filesHuge makes a file that is longer than what the kernel buffers for a connection.
func filesHuge(t *testing.T) (root *os.Root, path string) {
	t.Helper()
	root = filesRoot(t, map[string]string{"f": ""})
	path = filepath.Join(root.Name(), "f")
	assert.OK(t, os.Truncate(path, 64<<20))
	return root, path
}

func TestFilesAbortWhenOneShrinks(t *testing.T) {
	root, path := filesHuge(t)
	v := filesVisit(t, root, web.FilesConfig{})
	v.send(request("GET /f"))
	response := assert.Must(http.ReadResponse(v.in, nil))
	assert.OK(t, os.Truncate(path, 100))
	if n, err := io.Copy(io.Discard, response.Body); err == nil || os.IsTimeout(err) {
		t.Errorf("got %d bytes and error %v", n, err)
	}
}

// The check for leaks is what this asserts: one client leaves, and the loop closes under the other.
func TestFilesAreClosedWhenTheirRepliesAreCut(t *testing.T) {
	root, _ := filesHuge(t)
	s := newSite(t, web.Files(root, web.FilesConfig{}), web.Config{})
	leaves, stays := s.dial(request("GET /f")), s.dial(request("GET /f"))
	for _, v := range []*visitor{leaves, stays} {
		assert.Equal(t, "status", assert.Must(http.ReadResponse(v.in, nil)).StatusCode, 200)
	}
	leaves.Close()
}

func TestFilesRefuseWhileThePoolIsFull(t *testing.T) {
	root := filesRoot(t, map[string]string{"f": filesNoise(20_000)})
	pool := assert.Must(eddy.NewPool(eddy.PoolConfig{Workers: 1, MaxQueue: 1}))
	files, asked := web.Files(root, web.FilesConfig{Pool: pool}), make(chan bool, 3)
	s := newSite(t, func(w web.Writer, r web.Request) {
		files(w, r)
		asked <- true
	}, web.Config{})
	busy, free := context.WithCancel(t.Context())
	defer free()
	s.do(func() {
		wait := func(context.Context) (struct{}, error) { return <-busy.Done(), nil }
		assert.OK(t, eddy.Submit(busy, s.loop, pool, wait, func(struct{}, error) {}))
	})
	waits := s.dial(request("GET /f"))
	await(t, asked)
	s.do(func() {}) // the second of these runs in a later iteration
	s.do(func() {})
	filesGet(s.dial(""), "/f", 503, "")
	free()
	waits.expect(200, filesNoise(20_000))
}

// The loop closes before, while or after the file is opened.
func TestFilesAreClosedWhenTheLoopClosesFirst(t *testing.T) {
	files := web.Files(filesRoot(t, map[string]string{"f": filesNoise(20_000)}), web.FilesConfig{})
	for i := range 30 {
		t.Run("", func(t *testing.T) {
			asked := false
			c := newWire(t, func(w web.Writer, r web.Request) {
				files(w, r)
				asked = true
			}, web.Config{})
			c.WriteString(request("GET /f"))
			for !asked {
				assert.OK(t, c.loop.RunNoWait())
			}
			for range i * 10 {
				runtime.Gosched()
			}
			assert.OK(t, c.loop.Close())
			assert.Equal(t, "requests that have ended", len(*c.outcomes), 1)
		})
	}
}

func TestFilesFailOnceTheRootIsClosed(t *testing.T) {
	root := filesRoot(t, map[string]string{"f": "f"})
	s := newSite(t, web.Files(root, web.FilesConfig{}), web.Config{})
	root.Close()
	s.dial(request("GET /f")).expect(500, "the handler failed\n")
	assert.ErrorIs(t, s.outcome().Err, os.ErrClosed)
}

func TestFilesDropAMiddlewaresFieldsForTheFileFromErrors(t *testing.T) {
	files := web.Files(filesRoot(t, map[string]string{"f": "f"}), web.FilesConfig{})
	v := newSite(t, func(w web.Writer, r web.Request) {
		for _, name := range []string{"Cache-Control", "Expires", "Content-Encoding", "Vary"} {
			assert.OK(t, w.AddHeader(name, "x"))
		}
		files(w, r)
	}, web.Config{}).dial("")
	kept := func(r *http.Response) string {
		return fmt.Sprint(r.Header["Cache-Control"], r.Header["Expires"], r.Header["Content-Encoding"], r.Header["Vary"])
	}
	assert.Equal(t, "200", kept(filesGet(v, "/f", 200, "f")), "[x] [x] [x] [x]")
	assert.Equal(t, "304", kept(filesGet(v, "/f", 304, "", "If-None-Match: *")), "[x] [x] [x] [x]")
	assert.Equal(t, "404", kept(filesGet(v, "/none", 404, "")), "[] [] [] [x]")
	assert.Equal(t, "416", kept(filesGet(v, "/f", 416, "", "Range: bytes=1-")), "[] [] [] [x]")
}

// The file is emptied between its open and its reply. A short one has been read by then.
func TestFilesThatShrinkGiveNoWrongBytes(t *testing.T) {
	for size, want := range map[int]string{100: "xx <nil>", 100_000: " unexpected EOF"} {
		root := filesRoot(t, map[string]string{"f": strings.Repeat("x", size)})
		pool := assert.Must(eddy.NewPool(eddy.PoolConfig{Workers: 1}))
		files := web.Files(root, web.FilesConfig{Pool: pool})
		s := newSite(t, func(w web.Writer, r web.Request) {
			files(w, r)
			var afterSubmit eddy.Timer
			afterSubmit.Init(r.Loop(), func() {
				emptied := make(chan error)
				empty := func(context.Context) (struct{}, error) {
					emptied <- os.Truncate(filepath.Join(root.Name(), "f"), 0)
					return struct{}{}, nil
				}
				assert.OK(t, eddy.Submit(t.Context(), r.Loop(), pool, empty, func(struct{}, error) {}))
				assert.OK(t, <-emptied)
			})
			afterSubmit.Feed()
		}, web.Config{})
		response := assert.Must(http.ReadResponse(s.dial(request("GET /f", "Range: bytes=1-2")).in, nil))
		body, err := io.ReadAll(response.Body)
		assert.Equal(t, "body and error", fmt.Sprintf("%s %v", body, err), want)
	}
}

// A short file may also shrink between the look at its size and its read.
func TestFilesThatKeepChangingAreWholeOrFail(t *testing.T) {
	const content = "0123456789"
	root := filesRoot(t, map[string]string{"f": content})
	file := assert.Must(root.OpenFile("f", os.O_WRONLY, 0))
	defer file.Close()
	s := newSite(t, web.Files(root, web.FilesConfig{}), web.Config{})
	ctx, stop := context.WithCancel(t.Context())
	var changer sync.WaitGroup
	defer changer.Wait()
	defer stop()
	changer.Go(func() {
		for ctx.Err() == nil {
			assert.OK(t, file.Truncate(5))
			assert.Must(file.WriteAt([]byte(content[5:]), 5))
			runtime.Gosched()
		}
	})
	v := s.dial("")
	for range 200 {
		v.send(request("GET /f"))
		switch response, body := v.reply(); {
		case response.StatusCode == 500:
			assert.ErrorIs(t, s.outcome().Err, io.EOF)
			return
		case body != content && body != content[:5]:
			t.Fatalf("got %d and %q", response.StatusCode, body)
		}
		s.outcome()
	}
}
