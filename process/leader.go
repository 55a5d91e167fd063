package process

import (
	"os"
	"os/exec"
	"syscall"
)

// A leader is what a group knows of the child itself.
type leader struct {
	child *os.Process

	childExited bool // from then on, child belongs to the goroutine that reaps it
	childReaped bool
}

// signalChild signals the child alone.
func (l *leader) signalChild(sig os.Signal) error {
	if l.childExited {
		return os.ErrProcessDone
	}
	return l.child.Signal(sig)
}

// ownAttr returns the SysProcAttr of cmd, to be changed. It is a copy, for several commands may share one.
func ownAttr(cmd *exec.Cmd) *syscall.SysProcAttr {
	attr := new(syscall.SysProcAttr)
	if cmd.SysProcAttr != nil {
		*attr = *cmd.SysProcAttr
	}
	cmd.SysProcAttr = attr
	return attr
}
