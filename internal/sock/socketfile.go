package sock

import (
	"io/fs"
	"os"
	"runtime"
	"strings"

	"example.com/eddy/internal/pathwatch"
)

// A SocketFile is the file that binding a Unix socket made. The zero value is none.
type SocketFile struct {
	path string // absolute, since the working directory may change
	info fs.FileInfo
}

func (*system) FindSocketFile(address string) SocketFile {
	switch runtime.GOOS {
	case "linux", "windows", "solaris", "illumos":
		if strings.HasPrefix(address, "@") { // an abstract name, though a file may be called the same
			return SocketFile{}
		}
	}
	path, pathErr := pathwatch.Abs(address)
	info, err := os.Lstat(path)
	if pathErr != nil || err != nil || info.IsDir() { // an empty address has the system choose an abstract name
		return SocketFile{}
	}
	return SocketFile{path, info}
}

// Remove spares any other file that has taken the name. The socket must still be open, which keeps
// its file's number from being used again.
func (f SocketFile) Remove() {
	if now, err := os.Lstat(f.path); err == nil && os.SameFile(now, f.info) {
		_ = os.Remove(f.path)
	}
}
