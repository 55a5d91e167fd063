//go:build unix

package main

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
)

// exits checks that nothing more is said, by any process, and that the supervisor succeeds.
func (s *session) exits() {
	s.t.Helper()
	if s.output.Scan() {
		s.t.Errorf("got %q, want the end", s.output.Text())
	}
	assert.OK(s.t, s.cmd.Wait())
}

func TestSignalsArePassedOn(t *testing.T) {
	t.Parallel()
	for _, sig := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		s := supervise(t, append([]string{"-watch", newFile(t)}, command(t, "serve")...)...)
		s.expect("up")
		assert.OK(t, s.cmd.Process.Signal(sig))
		s.expect("got " + sig.String())
		s.exits()
	}
}

func TestSupervisorWaitsForTheCommandAndRestartsItNoMore(t *testing.T) {
	t.Parallel()
	path := newFile(t)
	s := supervise(t, append([]string{"-watch", path, "-grace", "0"}, command(t, "stubborn")...)...)
	s.expect("up")
	assert.OK(t, s.cmd.Process.Signal(syscall.SIGTERM))
	s.expect("got terminated")
	assert.OK(t, write(path, "too late"))
	time.Sleep(poll + 2*debounce) // time enough to get it wrong
	assert.OK(t, s.cmd.Process.Signal(os.Interrupt))
	s.expect("got interrupt") // so the supervisor is still there
	assert.OK(t, s.input.Close())
	s.expect("done")
	s.exits()
}

func TestSignalDuringThePauseEndsTheSupervisor(t *testing.T) {
	t.Parallel()
	s := supervise(t, command(t, "crash")...)
	s.await("restarting in")
	assert.OK(t, s.cmd.Process.Signal(syscall.SIGTERM))
	assert.OK(t, s.cmd.Wait())
}

func TestSignalReachesWhatAScriptStarted(t *testing.T) {
	t.Parallel()
	s := supervise(t, append([]string{"--", "sh", "-c", `"$@"; exit`, "sh"}, command(t, "serve")[1:]...)...)
	s.expect("up")
	assert.OK(t, s.cmd.Process.Signal(syscall.SIGTERM))
	s.expect("got terminated")
	s.exits()
}

func TestRestartAsksFirst(t *testing.T) {
	t.Parallel()
	path := newFile(t)
	s := supervise(t, append([]string{"-watch", path, "-grace", "1h"}, command(t, "serve")...)...)
	s.expect("up")
	assert.OK(t, write(path, "changed"))
	s.expect("supervise: "+path+" changed; restarting", "got terminated", "up")
}

func TestRestartKillsACommandThatWillNotEnd(t *testing.T) {
	t.Parallel()
	path := newFile(t)
	s := supervise(t, append([]string{"-watch", path}, command(t, "stubborn", path)...)...)
	s.expect("up v0")
	assert.OK(t, write(path, "changed"))
	s.await("up changed")
}

// script runs a stubborn worker under a shell that does not outlive SIGTERM.
func script(t *testing.T) []string {
	return append([]string{"--", "sh", "-c", `"$@"; exit`, "sh"}, command(t, "stubborn")[1:]...)
}

func TestWorkerThatOutlivesItsShellIsKilled(t *testing.T) {
	t.Parallel()
	path := newFile(t)
	s := supervise(t, append([]string{"-watch", path, "-grace", "50ms"}, script(t)...)...)
	s.expect("up")
	assert.OK(t, write(path, "changed"))
	s.await("changed; restarting")
	s.await("up")
	assert.OK(t, s.cmd.Process.Signal(syscall.SIGTERM))
	for s.output.Scan() { // until no process has the pipe; one that is left says "done" after a minute
		if line := s.output.Text(); line != "got terminated" {
			t.Errorf("a worker was left, and said %q", line)
		}
	}
	assert.OK(t, s.cmd.Wait())
}

func TestWorkerOfACommandThatDiedHasItsGraceBeforeTheRestart(t *testing.T) {
	t.Parallel()
	path := newFile(t)
	die := `exec 3<&0; "$@" <&3 & until [ ! -e "$0" ]; do sleep 0.05; done`
	s := supervise(t, append([]string{"-grace", "1h", "--", "sh", "-c", die, path}, command(t, "stubborn")[1:]...)...)
	s.expect("up")
	assert.OK(t, os.Remove(path))
	s.expect("got terminated")
	time.Sleep(2 * firstPause) // time enough to get it wrong
	assert.OK(t, s.input.Close())
	s.expect("done")
}

func TestReadingTheFileOrWritingItsNeighbourRestartsNothing(t *testing.T) {
	t.Parallel()
	path := newFile(t)
	assert.OK(t, os.Chtimes(path, time.Unix(1, 0), time.Time{})) // so that a read moves the access time
	s := supervise(t, append([]string{"-watch", path}, command(t, "serve", path)...)...)
	s.expect("up v0")
	assert.OK(t, write(path+".swp", "draft"))
	time.Sleep(2*poll + debounce) // time enough to get it wrong
	assert.OK(t, s.cmd.Process.Signal(syscall.SIGTERM))
	s.expect("got terminated")
	s.exits()
}

func TestSymbolicLinksAreFollowed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	relink := func(name, to string) error {
		return errors.Join(os.Symlink(to, at("new")), os.Rename(at("new"), at(name)))
	}
	assert.OK(t, errors.Join(os.Mkdir(at("a"), 0o700), os.Mkdir(at("b"), 0o700), write(at("a/conf"), "v0"), write(at("b/conf"), "v2"),
		relink("current", "a"), relink("middle", "current/conf"), relink("link", at("middle"))))
	s := supervise(t, append([]string{"-watch", at("link")}, command(t, "serve", at("link"))...)...)
	s.expect("up v0")
	assert.OK(t, write(at("link"), "v1"))
	s.await("up v1")
	assert.OK(t, relink("current", "b"))
	s.await("up v2")
	assert.OK(t, relink("middle", "link")) // a circle
	s.await("changed; restarting")
	assert.OK(t, relink("middle", "a/conf"))
	s.await("up v1")
	assert.OK(t, write(at("a/conf"), "v3"))
	s.await("up v3")
}

func needFailingExec(t *testing.T) {
	if os.Getenv("EDDY_TEST_EXEC") != "" {
		t.Skip("under the emulator, a forked process whose exec fails never exits")
	}
}

func TestCommandThatGoesMissingIsTriedAgain(t *testing.T) {
	needFailingExec(t)
	t.Parallel()
	link := filepath.Join(t.TempDir(), "app")
	assert.OK(t, os.Symlink("/bin/sh", link))
	s := supervise(t, "--", link, "-c", "echo up")
	s.expect("up")
	assert.OK(t, os.Remove(link))
	s.await("no such file or directory; restarting in")
	assert.OK(t, os.Symlink("/bin/sh", link))
	s.await("exit status 0")
}

func TestFileThatCannotBeExaminedIsRefusedInOneLine(t *testing.T) {
	t.Parallel()
	path := newFile(t)
	proctest.Refuses(t, 1, "not a directory", "-watch", filepath.Join(path, "below"), "--", "true")
}

func TestCommandThatIsNotExecutableIsRefusedInOneLine(t *testing.T) {
	needFailingExec(t)
	t.Parallel()
	proctest.Refuses(t, 1, "permission denied", "--", newFile(t))
}
