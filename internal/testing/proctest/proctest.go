// Package proctest runs a program as a process of its own, for its tests. The process is the test
// binary again, so it needs no compiler, and runs under the race detector when the test does.
package proctest

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	childMark   = "EDDY_TEST_CHILD"
	testTimeout = time.Minute
)

// Main is a TestMain. In a process from [Command] it calls main, and otherwise runs the tests.
func Main(m *testing.M, main func()) {
	if os.Getenv(childMark) == "" {
		os.Exit(m.Run())
	}
	main()
	os.Exit(0)
}

// Command returns the program with the given arguments. It is killed when the test ends, or after a
// minute. Where the test binary needs an emulator to run, EDDY_TEST_EXEC names it.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	words := append(append(strings.Fields(os.Getenv("EDDY_TEST_EXEC")), self), args...)
	cmd := bounded(t, words[0], words[1:])
	cmd.Env = append(os.Environ(), childMark+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	return cmd
}

// Refuses checks that the program fails with the given status, and says why in one line that
// holds text.
func Refuses(t testing.TB, status int, text string, args ...string) {
	t.Helper()
	cmd := Command(t, args...)
	out, _ := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != status || bytes.Count(out, []byte("\n")) != 1 || !bytes.Contains(out, []byte(text)) {
		t.Errorf("%q: status %d and output %q, want status %d and one line with %q", args, got, out, status, text)
	}
}

// A Server is a running program that has printed "listening on ADDRESS with BACKEND".
type Server struct {
	*os.Process
	Addr, Backend string

	cmd    *exec.Cmd
	stderr lockedBuffer
}

// Start runs the program on a free port of the loopback address, and waits until it listens.
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	return StartCommand(t, Command(t, append([]string{"-addr", "127.0.0.1:0"}, args...)...))
}

// StartCommand is like Start, for a command that the caller has prepared.
func StartCommand(t testing.TB, cmd *exec.Cmd) *Server {
	t.Helper()
	s := &Server{cmd: cmd}
	cmd.Stderr = &s.stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	s.Process = cmd.Process
	t.Cleanup(func() {
		_ = s.Kill()
		s.ExitCode()
		if said := s.Stderr(); t.Failed() || strings.Contains(said, "\ngoroutine ") || strings.Contains(said, "DATA RACE") {
			t.Errorf("the server said:\n%s", said)
		}
	})
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	words := strings.Fields(line)
	if len(words) != 5 || words[0] != "listening" {
		t.Fatalf("the server's first line is %q", line)
	}
	s.Addr, s.Backend = words[2], words[4]
	return s
}

// ExitCode waits for the server to end, and returns its status, or -1 if a signal killed it.
func (s *Server) ExitCode() int {
	_ = s.cmd.Wait()
	return s.cmd.ProcessState.ExitCode()
}

// Stderr returns what the server has written to standard error so far.
func (s *Server) Stderr() string {
	s.stderr.Lock()
	defer s.stderr.Unlock()
	return string(s.stderr.bytes)
}

type lockedBuffer struct {
	sync.Mutex
	bytes []byte
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	b.bytes = append(b.bytes, p...)
	return len(p), nil
}
