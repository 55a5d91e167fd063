//go:build darwin || freebsd || dragonfly

package pathwatch

import "golang.org/x/sys/unix"

func remote(path string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(path, &fs) == nil && fs.Flags&unix.MNT_LOCAL == 0
}
