//go:build linux || openbsd || dragonfly || solaris

package pathwatch

import "syscall"

func changeTime(s *syscall.Stat_t) syscall.Timespec { return s.Ctim }
