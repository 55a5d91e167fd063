package process

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/windows"
)

// Package os closes the handle of a new process's thread, so ResumeThread cannot be used.
var ntResumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

// A group is what is killed with a child: the job that it was started in, or else the child alone.
type group struct {
	leader
	job windows.Handle // zero for none
}

// startGroup starts cmd. The child is suspended until it is in its job, so that all it starts is there too.
func startGroup(cmd *exec.Cmd, noGroup bool) (*group, error) {
	attr := ownAttr(cmd)
	resume := attr.CreationFlags&windows.CREATE_SUSPENDED == 0
	if !noGroup {
		attr.CreationFlags |= windows.CREATE_SUSPENDED
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	g := &group{leader: leader{child: cmd.Process}}
	if noGroup {
		return g, nil
	}
	var joinErr error
	err := cmd.Process.WithHandle(func(child uintptr) { joinErr = g.join(windows.Handle(child), resume) })
	if err = errors.Join(err, joinErr); err != nil {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		g.close()
		return nil, err
	}
	return g, nil
}

func (g *group) join(child windows.Handle, resume bool) (err error) {
	if g.job, err = windows.CreateJobObject(nil, nil); err != nil {
		return os.NewSyscallError("CreateJobObject", err)
	}
	if err := windows.AssignProcessToJobObject(g.job, child); err != nil {
		return os.NewSyscallError("AssignProcessToJobObject", err)
	}
	if !resume {
		return nil
	}
	if status, _, _ := ntResumeProcess.Call(uintptr(child)); status != 0 {
		return os.NewSyscallError("NtResumeProcess", windows.NTStatus(status))
	}
	return nil
}

func checkSignal(sig os.Signal) error {
	if sig != os.Kill {
		return fmt.Errorf("on Windows a process can only be killed: %w", errors.ErrUnsupported)
	}
	return nil
}

func (g *group) signal(sig os.Signal) error {
	if g.job == 0 {
		return g.signalChild(sig)
	}
	return os.NewSyscallError("TerminateJobObject", windows.TerminateJobObject(g.job, 1)) // the code of os.Process.Kill
}

// remains is false, since there is nothing to poll for: a job has no grace period, and its handle stays valid.
func (*group) remains() bool { return false }

func (g *group) close() {
	if g.job != 0 {
		_ = windows.CloseHandle(g.job)
	}
}
