//go:build !race

package main

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/testing/assert"
)

// capMemory has the kernel refuse the server more than so many bytes beyond what it has mapped for data.
func (s server) capMemory(more uint64) {
	s.t.Helper()
	if os.Getenv("EDDY_TEST_EXEC") != "" {
		return // the emulator's memory would count too
	}
	var kib uint64
	_, rest, _ := strings.Cut(string(assert.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid)))), "VmData:")
	assert.Must(fmt.Sscan(rest, &kib))
	limit := kib<<10 + more
	assert.OK(s.t, unix.Prlimit(s.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: limit, Max: limit}, nil))
}
