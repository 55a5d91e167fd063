//go:build unix

package pathwatch

import (
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// Abs makes path absolute. Unlike filepath.Abs it keeps "..", which after a symbolic link does
// not lead back.
func Abs(path string) (string, error) {
	if strings.HasPrefix(path, "/") {
		return path, nil
	}
	dir, err := syscall.Getwd()
	return strings.TrimSuffix(dir, "/") + "/" + path, os.NewSyscallError("getwd", err)
}

// split takes the last name off an absolute path. The root has none.
func split(path string) (dir, name string) {
	path = strings.TrimRight(path, "/")
	i := strings.LastIndexByte(path, '/') + 1
	return path[:i], path[i:]
}

// Same reports whether two results of Lstat or Stat agree in all but the access time.
func Same(a, b fs.FileInfo) bool {
	x, y := a.Sys().(*syscall.Stat_t), b.Sys().(*syscall.Stat_t)
	return x.Dev == y.Dev && x.Ino == y.Ino && x.Mode == y.Mode && x.Nlink == y.Nlink &&
		x.Uid == y.Uid && x.Gid == y.Gid && x.Rdev == y.Rdev && x.Size == y.Size &&
		a.ModTime().Equal(b.ModTime()) && changeTime(x) == changeTime(y)
}

// maxPath is more than any system resolves. It bounds the work on a path that is too long.
const maxPath = 4096

func locate(path string) Volume {
	for ; path != "" && len(path) <= maxPath; path, _ = split(path) {
		if info, err := os.Stat(path); err == nil {
			return Volume{uint64(info.Sys().(*syscall.Stat_t).Dev), remote(path)} //nolint:unconvert,nolintlint // not on every system
		}
	}
	return Volume{}
}
