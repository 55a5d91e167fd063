// Package pathwatch holds what differs among systems in watching a path: how attributes compare,
// which file systems are remote, and the kernel's hints that a path is worth another look. It also
// has the goroutines on which the looking is done.
package pathwatch

import (
	"io/fs"
	"os"
)

// A Volume is the file system that holds what a path leads to, or would if the path existed.
type Volume struct {
	ID     uint64
	Remote bool
}

// A FileSystem is the calls that a test may want to be slow, to lie or to fail.
type FileSystem struct {
	Lstat     func(path string) (fs.FileInfo, error)
	Stat      func(path string) (fs.FileInfo, error)
	Locate    func(path string) Volume
	OpenHints func() (*Hints, error)
}

// System is the real file system. Its paths come from [Anchor].
var System = FileSystem{identified(os.Lstat), identified(os.Stat), locate, openHints}

// identified makes stat settle which file it saw. Windows looks that up, by name, on first use.
func identified(stat func(string) (fs.FileInfo, error)) func(string) (fs.FileInfo, error) {
	return func(path string) (fs.FileInfo, error) {
		info, err := stat(path)
		if err == nil {
			os.SameFile(info, info)
		}
		return info, err
	}
}

// A Subject is a path for which [Hints] are wanted.
type Subject struct {
	Path string
	Hint func() // called by [Hints.Read]

	marks marks //nolint:unused,nolintlint // only Linux has hints
}
