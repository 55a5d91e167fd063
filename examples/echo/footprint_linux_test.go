//go:build !race

package main

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestIdleConnectionCostsAtMost200Bytes(t *testing.T) {
	const warm, counted = 1000, 8000
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil || limit.Cur < warm+counted+100 {
		t.Skipf("the descriptor limit is %d", limit.Cur)
	}
	if os.Getenv("EDDY_TEST_EXEC") != "" {
		t.Skip("an emulator's memory would be counted too")
	}
	s := startPlain(t, "-backend", "epoll")
	connect := func(n int) int64 {
		for range n {
			ping(t, s.dial(t))
		}
		return s.Resident(t)
	}
	before := connect(warm)
	each := (connect(counted) - before) / counted
	t.Logf("%d resident bytes a connection", each)
	if each > 200 {
		t.Fail()
	}
}
