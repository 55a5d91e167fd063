package eddy_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
)

// roles are what the test binary can be as a child process, by its first argument.
var roles = map[string]func(args []string){
	// exit waits for the end of its input, and exits with the given status.
	"exit": func(args []string) {
		fmt.Print("up")
		_, _ = io.Copy(io.Discard, os.Stdin)
		code, _ := strconv.Atoi(args[0])
		os.Exit(code)
	},
}

func TestMain(m *testing.M) { proctest.Main(m, func() { roles[os.Args[1]](os.Args[2:]) }) }

// A testChild is a child process that exits when told to.
type testChild struct {
	*exec.Cmd
	input io.Closer
	reap  func() error // Wait, which would block if called again after a failure
}

func spawn(t *testing.T, code int) *testChild {
	t.Helper()
	cmd := proctest.Command(t, "exit", strconv.Itoa(code))
	input, err := cmd.StdinPipe()
	assert.OK(t, err)
	output, err := cmd.StdoutPipe()
	assert.OK(t, err)
	assert.OK(t, cmd.Start())
	k := &testChild{cmd, input, sync.OnceValue(cmd.Wait)}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = k.reap()
		_ = cmd.Process.Release() // a Wait that fails keeps the handle
	})
	_, err = io.ReadFull(output, make([]byte, len("up")))
	assert.OK(t, err)
	assert.OK(t, output.Close())
	return k
}

func (k *testChild) pid() int { return k.Process.Pid }
func (k *testChild) exit()    { k.input.Close() }

// wait returns the exit code, or -1 if there is none.
func (k *testChild) wait() int {
	_ = k.reap()
	return k.ProcessState.ExitCode()
}

// child returns a watcher, not started, that logs its name and each status, and then does the rest.
func (r *rig) child(name string, rest ...func()) *eddy.Child {
	w := new(eddy.Child)
	w.Init(r.Loop, func(s eddy.ChildStatus) { r.logs(name+":"+s.String(), rest...)() })
	return w
}

// awaitEnd returns once k has ended, and leaves it unreaped.
func (r *rig) awaitEnd(k *testChild) {
	r.t.Helper()
	ended := false
	var w eddy.Child
	w.Init(r.Loop, func(eddy.ChildStatus) { ended = true })
	assert.OK(r.t, w.Start(k.Process))
	for !ended {
		assert.OK(r.t, r.RunOnce(r.ctx))
	}
}

// next runs until a callback has run, and checks the log.
func (r *rig) next(want string) {
	r.t.Helper()
	assert.OK(r.t, r.RunOnce(r.ctx))
	r.expect(want)
}
