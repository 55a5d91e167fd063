//go:build !race

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
)

// startWithCap starts a server to which the kernel refuses more than so many bytes beyond those that it
// has mapped for data when it listens.
func startWithCap(t *testing.T, more uint64) *proctest.Server {
	t.Helper()
	if os.Getenv("EDDY_TEST_EXEC") != "" {
		return proctest.Start(t) // the emulator's memory would count too
	}
	// With cgo each new thread maps a stack as large as this limit, which is usually 8 MiB.
	cmd := proctest.Command(t, "-addr", "127.0.0.1:0")
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -s 256 && exec "$@"`, "sh"}, cmd.Args...)
	cmd.Env = append(cmd.Env, "GOMAXPROCS=2")
	s := proctest.StartCommand(t, cmd)

	var kib uint64
	_, rest, _ := strings.Cut(string(assert.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid)))), "VmData:")
	assert.Must(fmt.Sscan(rest, &kib))
	limit := kib<<10 + more
	assert.OK(t, unix.Prlimit(s.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: limit, Max: limit}, nil))
	return s
}
