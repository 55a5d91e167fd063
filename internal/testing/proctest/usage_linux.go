package proctest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Resident returns how many bytes of memory the server occupies.
func (s *Server) Resident(t testing.TB) int64 {
	t.Helper()
	var size, resident int64
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", s.Pid))
	if err == nil {
		_, err = fmt.Sscan(string(text), &size, &resident)
	}
	if err != nil {
		t.Fatal(err)
	}
	return resident * int64(os.Getpagesize())
}

// CPU returns how long the server's living threads have run.
func (s *Server) CPU(t testing.TB) (sum time.Duration) {
	t.Helper()
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", s.Pid))
	if len(threads) == 0 {
		t.Skip("the kernel has no schedstat files")
	}
	for _, path := range threads {
		var ran int64
		text, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(text), &ran)
		sum += time.Duration(ran)
	}
	return sum
}
