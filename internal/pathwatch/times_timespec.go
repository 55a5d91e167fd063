//go:build darwin || freebsd || netbsd

package pathwatch

import "syscall"

func times(s *syscall.Stat_t) (access, change syscall.Timespec) { return s.Atimespec, s.Ctimespec }
