package pathwatch

import "golang.org/x/sys/unix"

func remote(path string) bool {
	var fs unix.Statvfs_t
	return unix.Statvfs(path, &fs) == nil && fs.Flag&unix.MNT_LOCAL == 0
}
