package pathwatch

import (
	"hash/maphash"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

// Abs makes path absolute.
func Abs(path string) (string, error) { return filepath.Abs(path) }

// Same reports whether two results of Lstat or Stat agree in all but the access time.
func Same(a, b fs.FileInfo) bool {
	x, y := *a.Sys().(*syscall.Win32FileAttributeData), *b.Sys().(*syscall.Win32FileAttributeData)
	x.LastAccessTime = y.LastAccessTime
	// A file that cannot be opened has no identity, and is not even the same as itself.
	return x == y && (os.SameFile(a, b) || !os.SameFile(a, a) || !os.SameFile(b, b))
}

var seed = maphash.MakeSeed()

func locate(path string) Volume {
	name := strings.ToUpper(filepath.VolumeName(path))
	root, err := windows.UTF16PtrFromString(name + `\`)
	return Volume{maphash.String(seed, name), err == nil && windows.GetDriveType(root) == windows.DRIVE_REMOTE}
}
