package pathwatch

import "golang.org/x/sys/unix"

func remote(path string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(path, &fs) == nil && fs.F_flags&unix.MNT_LOCAL == 0
}
