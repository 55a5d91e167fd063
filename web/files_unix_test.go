//go:build unix

package web_test

import (
	"os"
	"path/filepath"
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
