//go:build unix

package main

import (
	"os"
	"os/exec"
	"syscall"
)

var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}

// isolate makes the command lead a process group, so that a signal reaches what a script has
// started, and Ctrl-C comes once and not twice. In our session such a group could not read the
// terminal, so it gets its own.
func isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// forwardSignal fails only if the whole group has gone.
func forwardSignal(p *os.Process, sig os.Signal) { _ = syscall.Kill(-p.Pid, sig.(syscall.Signal)) }

func terminate(p *os.Process) { forwardSignal(p, syscall.SIGTERM) }
func kill(p *os.Process)      { forwardSignal(p, syscall.SIGKILL) }

// groupRemains reports whether any process is left in the group of p, which has been waited for.
func groupRemains(p *os.Process) bool { return syscall.Kill(-p.Pid, 0) == nil }
