//go:build linux || openbsd || dragonfly || solaris

package pathwatch

import "syscall"

func times(s *syscall.Stat_t) (access, change syscall.Timespec) { return s.Atim, s.Ctim }
