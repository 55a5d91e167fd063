//go:build unix

package process

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// A group is where a child's signals go: to the process group that it leads, or else to the child alone.
//
// The system gives the group's id to no new process while the child is unreaped or the group has a member.
// After that, a signal could reach a stranger. So a group that has been seen empty is never signalled
// again, and neither is one whose id belongs to a process although the child has been reaped.
type group struct {
	leader
	id int // zero if the child leads none, or once it is empty
}

// startGroup starts cmd. It blocks until the program has been loaded.
func startGroup(cmd *exec.Cmd, noGroup bool) (*group, error) {
	attr := ownAttr(cmd)
	setsGroup := attr.Setpgid || attr.Foreground
	// In this session, a group that is not in the foreground would be stopped as it read the terminal.
	attr.Setsid = attr.Setsid || !noGroup && !setsGroup
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	g := &group{leader: leader{child: cmd.Process}}
	if !noGroup && (attr.Setsid || attr.Pgid == 0) {
		g.id = cmd.Process.Pid
	}
	return g, nil
}

func checkSignal(sig os.Signal) error {
	if _, ok := sig.(syscall.Signal); !ok {
		return errors.ErrUnsupported
	}
	return nil
}

func (g *group) signal(sig os.Signal) error {
	if g.remains() {
		err := syscall.Kill(-g.id, sig.(syscall.Signal))
		if !errors.Is(err, syscall.ESRCH) {
			return os.NewSyscallError("kill", err)
		}
	}
	return g.signalChild(sig) // it leads no group, or has left it
}

// remains reports whether the group has a member that may be signalled. A zombie may count.
func (g *group) remains() bool {
	if g.id != 0 && (syscall.Kill(-g.id, 0) != nil || g.idReused()) {
		g.id = 0
	}
	return g.id != 0
}

func (g *group) idReused() bool {
	// A watcher of any child may have reaped this one, and the loop not heard of it yet. A pidfd shows that.
	reaped := g.childReaped || !g.childExited && errors.Is(g.child.Signal(syscall.Signal(0)), os.ErrProcessDone)
	return reaped && !errors.Is(syscall.Kill(g.id, 0), syscall.ESRCH)
}

func (*group) close() {}
