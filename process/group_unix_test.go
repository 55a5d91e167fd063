//go:build unix

package process

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

// A test cannot make the system reuse an id, so this gives the id of a living group to a reaped child.
func TestGroupWhoseIDWasReusedIsNotSignalled(t *testing.T) {
	cmd := exec.Command("sleep", "60")
	stranger := assert.Must(startGroup(cmd, false))
	old := group{id: stranger.id, leader: leader{childExited: true, childReaped: true}}
	assert.ErrorIs(t, old.signal(os.Kill), os.ErrProcessDone)
	assert.OK(t, stranger.signal(syscall.SIGTERM))
	assert.Equal(t, "what ended the stranger", cmd.Wait().Error(), "signal: terminated")
}
