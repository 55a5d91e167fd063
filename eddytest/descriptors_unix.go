//go:build unix

package eddytest

import (
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// descriptors describes the open files, by their number and identity.
//
// It tries each number, because on the BSDs /dev/fd lists a fixed few, open or not. The kernel hands
// out the lowest free number, so the search ends a good way past the last that is listed or open.
func descriptors() map[string]string {
	const gap = 256
	last := 0
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		last = max(last, fd)
	}
	files := make(map[string]string)
	for fd := 0; fd <= last+gap; fd++ {
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) != nil {
			continue
		}
		what, err := os.Readlink("/dev/fd/" + strconv.Itoa(fd))
		if err != nil {
			what = fmt.Sprintf("mode %#o", stat.Mode)
		}
		files[fmt.Sprint(fd, stat.Dev, stat.Ino)] = fmt.Sprintf("descriptor %d: %s", fd, what)
		last = max(last, fd)
	}
	return files
}
