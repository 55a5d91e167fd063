//go:build unix

package web_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/web"
)

func TestFilesFollowLinksOnlyWithinTheRoot(t *testing.T) {
	root := filesRoot(t, map[string]string{"d/f": "f"})
	for name, to := range map[string]string{
		"in": "d/f", "out": "../outside.txt", "up": "..", "loop": "loop", "index.html": "../outside.txt",
		"absolute": filepath.Join(root.Name(), "..", "outside.txt"),
	} {
		assert.OK(t, os.Symlink(to, filepath.Join(root.Name(), name)))
	}
	v := filesVisit(t, root, web.FilesConfig{})
	filesGet(v, "/in", 200, "f")
	for _, target := range []string{"/out", "/up", "/up/outside.txt", "/loop", "/", "/absolute"} {
		filesGet(v, target, 404, "")
	}
}

func TestFilesDoNotWaitForAFIFO(t *testing.T) {
	root := filesRoot(t, nil)
	assert.OK(t, unix.Mkfifo(filepath.Join(root.Name(), "index.html"), 0o600))
	v := filesVisit(t, root, web.FilesConfig{})
	for _, target := range []string{"/", "/index.html", "/index.html/", "/index.html/f"} {
		filesGet(v, target, 404, "")
	}
}

func TestFilesForbidWhatTheProcessMayNotRead(t *testing.T) {
	root := filesRoot(t, map[string]string{"open": "open", "shut": "shut"})
	for name, mode := range map[string]os.FileMode{".": 0o755, "open": 0o644, "shut": 0} {
		assert.OK(t, os.Chmod(filepath.Join(root.Name(), name), mode))
	}
	v := filesVisit(t, root, web.FilesConfig{})
	if os.Geteuid() == 0 {
		if err := syscall.Seteuid(65534); err != nil {
			t.Skip("root may read any file, and cannot become another user:", err)
		}
		defer func() { assert.OK(t, syscall.Seteuid(0)) }()
	}
	filesGet(v, "/open", 200, "open")
	filesGet(v, "/shut", 403, "")
}

func TestFilesRefuseWhileDescriptorsAreShort(t *testing.T) {
	root := filesRoot(t, map[string]string{"f": "f"})
	v := filesVisit(t, root, web.FilesConfig{})
	filesGet(v, "/none", 404, "") // so the connection has been accepted
	var limit syscall.Rlimit
	assert.OK(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	assert.OK(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: limit.Max}))
	defer func() { assert.OK(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	var held []*os.File
	for f, err := root.Open("f"); err == nil && len(held) < 64; f, err = root.Open("f") {
		held = append(held, f)
	}
	filesGet(v, "/f", 503, "")
	for _, f := range held {
		f.Close()
	}
	filesGet(v, "/f", 200, "f")
}

// The file is sparse, and its length overflows an int of 32 bits.
func TestFilesOfSeveralGiB(t *testing.T) {
	const size, tail = 5 << 30, 70 << 20
	root, path := filesHuge(t)
	file := assert.Must(os.OpenFile(path, os.O_WRONLY, 0))
	defer file.Close()
	assert.Must(file.WriteAt([]byte("end"), size-3))
	for _, handler := range []web.Handler{web.Files(root, web.FilesConfig{}), web.Mount(http.FileServer(http.Dir(root.Name())))} {
		s := newSite(t, handler, web.Config{})
		whole := assert.Must(http.ReadResponse(s.dial(request("GET /f")).in, nil))
		assert.Equal(t, "length", whole.ContentLength, size)
		_, err := io.CopyN(io.Discard, whole.Body, 1<<20)
		assert.OK(t, err)

		v := s.dial(request("GET /f", fmt.Sprint("Range: bytes=-", tail)) + request("GET /f", "Range: bytes=-2"))
		part := assert.Must(http.ReadResponse(v.in, nil)).Body
		assert.Must(io.CopyN(io.Discard, part, tail-4))
		assert.Equal(t, "end of the range", string(assert.Must(io.ReadAll(part))), "\x00end")
		v.expect(206, "nd")
	}
}
