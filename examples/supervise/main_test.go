package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
)

// The test binary is the supervisor and, given a role, the command too.
func TestMain(m *testing.M) {
	proctest.Main(m, func() {
		if len(os.Args) > 2 && os.Args[1] == "role" {
			runRole(os.Args[2], os.Args[3:])
			return
		}
		main()
	})
}

// runRole prints "up" and what the given files hold. No role outlives its input.
func runRole(role string, files []string) {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, stopSignals...)
	words := []string{"up"}
	for _, file := range files {
		text, _ := os.ReadFile(file)
		words = append(words, string(text))
	}
	fmt.Println(strings.Join(words, " "))
	if role == "crash" {
		os.Exit(3)
	}
	go func() {
		for sig := range signals {
			fmt.Println("got", sig)
			if role != "stubborn" {
				os.Exit(0)
			}
		}
	}()
	_, _ = io.Copy(io.Discard, os.Stdin)
	fmt.Println("done")
}

func command(t *testing.T, role string, files ...string) []string {
	return append([]string{"--"}, proctest.Command(t, append([]string{"role", role}, files...)...).Args...)
}

// A session is a running supervisor.
type session struct {
	t      *testing.T
	cmd    *exec.Cmd
	input  io.Closer
	output *bufio.Scanner // its own and the command's
}

func supervise(t *testing.T, args ...string) *session {
	t.Helper()
	cmd := proctest.Command(t, args...)
	input, err := cmd.StdinPipe()
	assert.OK(t, err)
	r, w, err := os.Pipe()
	assert.OK(t, err)
	cmd.Stdout, cmd.Stderr = w, w
	assert.OK(t, errors.Join(cmd.Start(), w.Close()))
	watchdog := time.AfterFunc(time.Minute, func() { input.Close() }) // or the command would keep a read waiting
	t.Cleanup(func() {
		watchdog.Stop()
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		_, _ = io.Copy(io.Discard, r) // until the command has gone too
		r.Close()
	})
	return &session{t, cmd, input, bufio.NewScanner(r)}
}

func (s *session) line() string {
	s.t.Helper()
	if !s.output.Scan() {
		s.t.Fatal("the output has ended")
	}
	s.t.Log(s.output.Text())
	return s.output.Text()
}

func (s *session) expect(lines ...string) {
	s.t.Helper()
	for _, want := range lines {
		if got := s.line(); got != want {
			s.t.Fatalf("got %q, want %q", got, want)
		}
	}
}

// await skips to a line that holds text.
func (s *session) await(text string) {
	s.t.Helper()
	for !strings.Contains(s.line(), text) { //nolint:revive // the condition does the work
	}
}

func write(path, text string) error { return os.WriteFile(path, []byte(text), 0o600) }

func newFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "app.conf")
	assert.OK(t, write(path, "v0"))
	return path
}

func TestPauseDoublesToItsLimitAndStartsOverAfterASteadyRun(t *testing.T) {
	var pause time.Duration
	var got []time.Duration
	for _, ran := range []time.Duration{0, 0, 0, steady - 1, 0, 0, 0, 0, steady, 0} {
		pause = nextPause(pause, ran)
		got = append(got, pause)
	}
	if want := "[100ms 200ms 400ms 800ms 1.6s 3.2s 5s 5s 100ms 200ms]"; fmt.Sprint(got) != want {
		t.Errorf("the pauses are %v, want %v", got, want)
	}
}

func TestCommandThatKeepsDyingIsRestartedEverMoreSlowly(t *testing.T) {
	t.Parallel()
	begun := time.Now()
	s := supervise(t, command(t, "crash")...)
	s.expect("up")
	var pause, paused time.Duration
	for range 4 {
		// On a busy machine even this command can pass for steady, so go by what was measured.
		line := s.line()
		ranText, _, _ := strings.Cut(strings.TrimPrefix(line, "supervise: exit status 3 after "), ";")
		ran, err := time.ParseDuration(ranText)
		pause = nextPause(pause, ran)
		if err != nil || !strings.HasSuffix(line, fmt.Sprint("; restarting in ", pause)) {
			t.Fatalf("got %q, want a restart in %v", line, pause)
		}
		s.expect("up")
		paused += pause
	}
	if took := time.Since(begun); took < paused {
		t.Errorf("it took %v to pause for %v", took, paused)
	}
}

// retry is for Windows, which refuses to rename or remove a file while another program looks at it.
func retry(step func() error) (err error) {
	for range 100 {
		if err = step(); err == nil {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return err
}

func rename(from, to string) error { return retry(func() error { return os.Rename(from, to) }) }

// remove waits until the file has gone. On Windows that is when the last program stops looking at it, and
// under Wine a file that is written meanwhile goes too.
func remove(path string) error {
	return retry(func() error {
		err := os.Remove(path)
		if _, statErr := os.Stat(path); errors.Is(statErr, fs.ErrNotExist) {
			return nil
		}
		return errors.Join(err, errors.New("the file is still there"))
	})
}

var waysToSave = map[string]func(path, text string) error{
	"truncate and write": write,
	"overwrite in place": func(path, text string) error {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = f.WriteString(text)
		return errors.Join(err, f.Close())
	},
	"rename over it": func(path, text string) error {
		return errors.Join(write(path+".tmp", text), rename(path+".tmp", path))
	},
	"rename over it with the old time": func(path, text string) error {
		old, err := os.Stat(path)
		if err != nil {
			return err
		}
		return errors.Join(write(path+".tmp", text), os.Chtimes(path+".tmp", time.Time{}, old.ModTime()), rename(path+".tmp", path))
	},
	"move it to a backup": func(path, text string) error {
		return errors.Join(rename(path, path+"~"), write(path, text), remove(path+"~"))
	},
	"delete and create": func(path, text string) error {
		return errors.Join(remove(path), retry(func() error { return write(path, text) }))
	},
	"replace its directory": func(path, text string) error {
		dir := filepath.Dir(path)
		return errors.Join(rename(dir, dir+text), os.Mkdir(dir, 0o700), write(path, text))
	},
}

func TestCommandIsRestartedHoweverTheFileIsSaved(t *testing.T) {
	t.Parallel()
	for name, save := range waysToSave {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := newFile(t)
			s := supervise(t, append([]string{"-watch", path}, command(t, "serve", path)...)...)
			s.expect("up v0")
			for _, text := range []string{"v1", "v2"} { // the second shows that the watch survived
				assert.OK(t, save(path, text))
				s.await("changed; restarting")
				s.await("up " + text)
			}
		})
	}
}

func TestFileNeedNotExistYet(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "etc", "app.conf")
	s := supervise(t, append([]string{"-watch", path}, command(t, "serve", path)...)...)
	s.expect("up ")
	assert.OK(t, errors.Join(os.Mkdir(filepath.Dir(path), 0o700), write(path, "v1")))
	s.await("up v1")
}

func TestChangeEndsThePauseAndTheBackoff(t *testing.T) {
	t.Parallel()
	path := newFile(t)
	s := supervise(t, append([]string{"-watch", path}, command(t, "crash")...)...)
	s.await("restarting in")
	s.await("restarting in")
	assert.OK(t, write(path, "mended"))
	s.await("changed; restarting")
	s.await("restarting in 100ms")
}

func TestBadCommandLinesAreRefusedInOneLine(t *testing.T) {
	t.Parallel()
	proctest.Refuses(t, 2, "no command")
	proctest.Refuses(t, 2, "no command", "-watch", "app.conf", "--")
	proctest.Refuses(t, 2, "needs an argument: -watch", "-watch")
	proctest.Refuses(t, 2, "not defined: -wach", "-wach", "app.conf", "--", "true")
	proctest.Refuses(t, 2, "-grace must not be negative", "-grace", "-1s", "--", "true")
	proctest.Refuses(t, 1, "no-such-command", "--", "no-such-command")
}
