package web

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"example.com/eddy"
)

// FilesConfig holds the settings of [Files]. With the zero value the request's whole path names the file.
type FilesConfig struct {
	// Name, if set, returns the path of a request's file within the root, as from a wildcard of its route.
	// It is checked just as the request's own path would be.
	Name func(Request) string

	// Prefix, such as "/static/", is removed from the front of the path. Paths outside it get 404.
	Prefix string

	// DotFiles allows files and directories whose names begin with a dot, such as .git. By default they
	// get 404, and so on Windows do names like GIT~1, which may stand for them. A symbolic link counts by its
	// own name, and not by its target's.
	DotFiles bool

	// Pool opens the files. While it is full, requests get 503. By default the handler has its own, in
	// which 4,096 jobs may wait.
	Pool *eddy.Pool
}

// Files returns a handler of GET and HEAD for the regular files under root, which must stay open while it
// serves. No path or symbolic link leads out of root. A directory is served by its index.html, after a
// redirect to its path with a slash, and is never listed.
//
// A reply has an ETag, a Last-Modified and the Content-Type of the file's extension, unless a type was added
// before the handler ran. Preconditions and a single range work as in [http.ServeContent]; a request for
// several ranges gets the whole file. An error or a redirect drops any Cache-Control, Expires and
// Content-Encoding that were added.
//
// Nothing is cached: a file is opened, off the loop, after the request for it has arrived. Up to 16 KiB are
// read there too. A longer file is sent by [example.com/eddy/buffer.FileRange], for which the loop may wait
// on the disk, and aborts its reply if it shrinks meanwhile.
func Files(root *os.Root, config FilesConfig) Handler {
	if root == nil {
		misuse("Files", "the root must not be nil")
	}
	if config.Prefix = strings.Trim(config.Prefix, "/"); config.Prefix != "" {
		config.Prefix = "/" + config.Prefix
	}
	if config.Name == nil {
		config.Name = Request.Path
	}
	if config.Pool == nil {
		config.Pool, _ = eddy.NewPool(eddy.PoolConfig{MaxQueue: 4096}) // it fails only for a negative limit
	}
	openers := eddy.NewLocal(func(loop *eddy.Loop) *fileOpener { return newFileOpener(loop, root, config.Pool) }, nil)
	return func(w Writer, r Request) {
		if w.Started() {
			w.Abort(errStarted)
		} else if method := r.Method(); method != http.MethodGet && method != http.MethodHead {
			_ = w.SetHeader("Allow", "GET, HEAD")
			sendStatus(w, http.StatusMethodNotAllowed)
		} else if name, ok := config.fileFor(r); ok {
			openers.Get(r.Loop()).add(name, w)
		} else {
			sendStatus(w, http.StatusNotFound)
		}
	}
}

// A fileName is what a request asks for.
type fileName struct {
	path  string // within the root, with the system's separators
	index bool   // the request's path has named its directory
}

// fileFor refuses a path that is not clean. Cleaning it here could lead past a route or a middleware that
// guards the clean one.
func (c *FilesConfig) fileFor(r Request) (name fileName, ok bool) {
	path := c.Name(r)
	if !strings.HasPrefix(path, "/") {
		path = "/" + path
	}
	path, ok = strings.CutPrefix(path, c.Prefix)
	switch {
	case !ok, path != "" && path[0] != '/', strings.Contains(path, `\`), hasEscapedSlash(r.head().RawPath):
		return name, false
	case !c.DotFiles && mayNameDotFile(path), path == "/.":
		return name, false
	case path == "" || path == "/" && !endsInSlash(r):
		return fileName{path: "."}, true
	case strings.HasSuffix(path, "/"):
		path, name.index = path+"index.html", true
	}
	var err error
	name.path, err = filepath.Localize(path[1:])
	return name, err == nil
}

// mayNameDotFile allows for the short names of Windows, where GIT~1 is .git.
func mayNameDotFile(path string) bool {
	if runtime.GOOS == "windows" {
		for _, rest := range strings.Split(path, "~")[1:] {
			if rest != "" && '0' <= rest[0] && rest[0] <= '9' {
				return true
			}
		}
	}
	return strings.Contains(path, "/.")
}

func hasEscapedSlash(p []byte) bool {
	for i := range len(p) - 2 {
		if p[i] == '%' && p[i+1] == '2' && (p[i+2] == 'f' || p[i+2] == 'F') {
			return true
		}
	}
	return false
}

func endsInSlash(r Request) bool {
	path := r.PeekPath()
	return len(path) > 0 && path[len(path)-1] == '/'
}

// errDirectory stands in for the file when a path without a slash at its end names a directory.
var errDirectory = errors.New("web: the path names a directory")

// sendFileError answers a request whose file could not be opened.
func sendFileError(w Writer, err error) {
	is := func(kinds ...error) bool {
		for _, kind := range kinds {
			if errors.Is(err, kind) {
				return true
			}
		}
		return false
	}
	switch {
	case is(errDirectory) && !endsInSlash(Request(w)):
		redirectToSlash(w, Request(w))
	case is(fs.ErrPermission):
		sendStatus(w, http.StatusForbidden)
	case is(eddy.ErrPoolFull, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.EAGAIN):
		sendStatus(w, http.StatusServiceUnavailable)
	case is(errUnreadable, fs.ErrClosed, eddy.ErrClosed, syscall.EIO, syscall.ESTALE):
		w.Abort(err)
	default: // each system has its own errors for a bad name, and that for leaving the root is not exported
		sendStatus(w, http.StatusNotFound)
	}
}

// redirectToSlash gives a relative location, which stays right behind a proxy that rewrites paths.
func redirectToSlash(w Writer, r Request) {
	path := r.RawPath()
	location := "./" + path[strings.LastIndexByte(path, '/')+1:] + "/"
	if query := r.RawQuery(); query != "" {
		location += "?" + query
	}
	_ = w.SetHeader("Location", location) // the parser has let no control byte through
	sendStatus(w, http.StatusMovedPermanently)
}

// sendStatus sends a reply that says no more than its status. It drops the fields that a middleware meant for
// the file, or a cache would keep a passing 503 for as long as it keeps the file.
func sendStatus(w Writer, status int) {
	for _, name := range [...]string{"Cache-Control", "Expires", "Content-Encoding"} {
		w.x.removeFields(name)
	}
	_ = w.Text(status, http.StatusText(status)+"\n")
}
