package pathwatch

import "golang.org/x/sys/unix"

func remote(path string) bool {
	var fs unix.Statvfs_t
	if unix.Statvfs(path, &fs) != nil {
		return false
	}
	kind := [3]int8(fs.Basetype[:])
	return kind == [3]int8{'n', 'f', 's'} || kind == [3]int8{'s', 'm', 'b'}
}
