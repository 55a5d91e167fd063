//go:build darwin || freebsd || netbsd

package pathwatch

import "syscall"

func changeTime(s *syscall.Stat_t) syscall.Timespec { return s.Ctimespec }
