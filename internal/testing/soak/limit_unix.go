//go:build unix

package main

import "syscall"

func limitDescriptors(count int) error {
	var limit syscall.Rlimit
	set(&limit.Cur, count)
	set(&limit.Max, count)
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
}

// set is for a field whose type depends on the system.
func set[T int64 | uint64](field *T, value int) { *field = T(value) }
