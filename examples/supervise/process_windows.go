package main

import (
	"os"
	"os/exec"
	"syscall"
)

var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

// The command shares our console, which itself gives Ctrl-C to all that are attached to it.
func isolate(*exec.Cmd)                    {}
func forwardSignal(*os.Process, os.Signal) {}

// Windows has no way to ask one process to end.
func terminate(p *os.Process) { kill(p) }
func kill(p *os.Process)      { _ = p.Kill() }

func groupRemains(*os.Process) bool { return false }
