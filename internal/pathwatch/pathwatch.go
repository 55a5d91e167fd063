// Package pathwatch holds what differs among systems in watching a path: how attributes compare,
// which file systems are remote, and the kernel's hints that a path is worth another look. It also
// has the goroutines on which the looking is done.
package pathwatch

import (
	"io/fs"
	"os"
)

// A Volume is the file system that holds a path, or would if the path existed.
type Volume struct {
	ID     uint64
	Remote bool
}

// A FileSystem is the calls that a test may want to be slow, to lie or to fail.
type FileSystem struct {
	Lstat     func(path string) (fs.FileInfo, error)
	Locate    func(path string) Volume
	OpenHints func() (*Hints, error)
}

// System is the real file system. Its paths come from [Anchor].
var System = FileSystem{lstat, locate, openHints}

func lstat(path string) (fs.FileInfo, error) {
	info, err := os.Lstat(path)
	if err == nil {
		os.SameFile(info, info) // Windows looks up a file's identity, by name, on first use
	}
	return info, err
}

// A Subject is a path for which [Hints] are wanted.
type Subject struct {
	Path string
	Hint func() // called by [Hints.Read]

	marks marks //nolint:unused,nolintlint // only Linux has hints
}
