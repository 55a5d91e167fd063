package stream

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// A socketFile is the file that binding a Unix socket made. The zero value is none.
type socketFile struct {
	path string // absolute, since the working directory may change
	info fs.FileInfo
}

// findSocketFile is called just after binding to address.
func findSocketFile(address string) socketFile {
	switch runtime.GOOS {
	case "linux", "windows", "solaris", "illumos":
		if strings.HasPrefix(address, "@") { // an abstract name, though a file may be called the same
			return socketFile{}
		}
	}
	path := absolutePath(address)
	info, err := os.Lstat(path)
	if err != nil || info.IsDir() { // an empty address has the system choose an abstract name
		return socketFile{}
	}
	return socketFile{path, info}
}

// absolutePath does not clean a Unix path, where ".." after a link is not the link's directory.
func absolutePath(path string) string {
	if runtime.GOOS == "windows" {
		if absolute, err := filepath.Abs(path); err == nil {
			return absolute
		}
	} else if dir, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		return dir + "/" + path
	}
	return path
}

// remove spares any other file that has taken the name. The socket must still be open, which keeps
// its file's number from being used again.
func (f socketFile) remove() {
	if now, err := os.Lstat(f.path); err == nil && os.SameFile(now, f.info) {
		_ = os.Remove(f.path)
	}
}
