package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"example.com/eddy/bench/turn"
)

// An instance is a running contender: the process that is measured, and the one that takes the turns,
// which is its load or itself.
type instance struct {
	name            string
	subject, runner *exec.Cmd
	frozen          bool // between turns
	stdin           io.Writer
	stdout          *bufio.Scanner
	stderr          [2]bytes.Buffer // of the subject and of its load
}

// A sample is one turn, with what it cost the subject.
type sample struct {
	turn.Result
	cpu      time.Duration
	resident int
}

func (ws *workspace) start(w workload, c contender) (inst *instance, err error) {
	ports, err := freePorts()
	if err != nil {
		return nil, err
	}
	withPorts := strings.NewReplacer("PORT", ports[0], "UPSTREAM", ports[1]).Replace
	if c == nginx { // which takes no port from its arguments or its environment
		if err := ws.write(withPorts("nginx-PORT.conf"), []byte(withPorts(nginxConfig))); err != nil {
			return nil, err
		}
	}
	prepare := func(command string, cpu int) (*exec.Cmd, error) {
		words := strings.Fields(withPorts(command))
		words[0], err = ws.program(words[0])
		if w.kind != everyCore {
			words = append([]string{"taskset", "-c", strconv.Itoa(cpu)}, words...)
		}
		cmd := exec.CommandContext(ws.ctx, words[0], words[1:]...)
		cmd.Dir, cmd.SysProcAttr = ws.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		cmd.Env = append(os.Environ(), "PORT="+ports[0], "UPSTREAM="+ports[1],
			fmt.Sprint("TURN_MILLIS=", cmp.Or(w.turn.Milliseconds(), 30)))
		if w.kind == latency {
			cmd.Env = append(cmd.Env, "PACED=1")
		}
		return cmd, err
	}
	inst = &instance{name: c.name, frozen: w.kind == computing}
	if inst.subject, err = prepare(c.command, ws.serverCPU); err != nil {
		return nil, err
	}
	inst.subject.Stderr, inst.runner = &inst.stderr[0], inst.subject
	if w.load != "" {
		if inst.runner, err = prepare(w.load, ws.loadCPU); err != nil {
			return nil, err
		}
		inst.runner.Stderr = &inst.stderr[1]
	}
	if err := inst.launch(w, ports[0]); err != nil {
		return nil, inst.fail(err)
	}
	return inst, nil
}

// launch starts the processes, the one that listens first.
func (inst *instance) launch(w workload, port string) error {
	switch {
	case w.load == "":
		return inst.startRunner()
	case w.kind == clientSpeed:
		if err := inst.startRunner(); err != nil {
			return err
		}
		return inst.subject.Start()
	}
	if err := inst.subject.Start(); err != nil {
		return err
	}
	if err := awaitListener(port); err != nil {
		return err
	}
	return inst.startRunner()
}

func (inst *instance) startRunner() (err error) {
	if inst.stdin, err = inst.runner.StdinPipe(); err != nil {
		return err
	}
	stdout, err := inst.runner.StdoutPipe()
	if err != nil {
		return err
	}
	if err := inst.runner.Start(); err != nil {
		return err
	}
	inst.stdout = bufio.NewScanner(stdout)
	if !inst.stdout.Scan() {
		return errors.New("it did not get ready")
	}
	inst.freeze(syscall.SIGSTOP)
	return nil
}

func (inst *instance) freeze(signal syscall.Signal) {
	if inst.frozen {
		_ = inst.subject.Process.Signal(signal)
	}
}

func (inst *instance) takeTurn() (s sample, err error) {
	inst.freeze(syscall.SIGCONT)
	defer inst.freeze(syscall.SIGSTOP)
	cpu, resident := inst.usage()
	_, _ = io.WriteString(inst.stdin, "\n")
	if !inst.stdout.Scan() {
		return s, inst.fail(errors.New("it did not finish its turn"))
	}
	s.cpu, s.resident = inst.usage()
	s.cpu, s.resident = s.cpu-cpu, s.resident-resident
	s.Result, err = turn.Parse(inst.stdout.Text())
	return s, err
}

// usage returns the subject's processor time and resident memory.
func (inst *instance) usage() (cpu time.Duration, resident int) {
	var t unix.Timespec
	pid := inst.subject.Process.Pid
	_ = unix.ClockGettime(int32(^pid<<3|2), &t) // the clock that clock_getcpuclockid names
	// Unlike the counters in statm, this is exact.
	rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	_, rest, _ := strings.Cut(string(rollup), "Rss:")
	_, _ = fmt.Sscan(rest, &resident)
	return time.Duration(t.Nano()), resident << 10
}

func (inst *instance) end() {
	for _, cmd := range []*exec.Cmd{inst.runner, inst.subject} {
		if cmd.Process != nil {
			_, _ = cmd.Process.Kill(), cmd.Wait()
		}
	}
}

func (inst *instance) fail(err error) error {
	inst.end()
	return fmt.Errorf("%s: %w\n%s%s", inst.name, err, &inst.stderr[0], &inst.stderr[1])
}

// nextPort stays below the kernel's range for clients, thousands of which are taken during a run.
var nextPort = 20000 + os.Getpid()%100*100

func freePorts() (ports [2]string, err error) {
	for i := 0; i < len(ports); nextPort++ {
		ports[i] = strconv.Itoa(nextPort)
		ln, err := net.Listen("tcp", "127.0.0.1:"+ports[i])
		if err == nil {
			i, err = i+1, ln.Close()
		}
		if err != nil && !errors.Is(err, syscall.EADDRINUSE) {
			return ports, err
		}
	}
	return ports, nil
}

// awaitListener waits until the port takes a TCP connection, or is in the table of UDP sockets.
func awaitListener(port string) error {
	number, _ := strconv.Atoi(port)
	for range 3000 {
		if c, err := net.Dial("tcp", "127.0.0.1:"+port); err == nil {
			return c.Close()
		}
		if table, _ := os.ReadFile("/proc/net/udp"); bytes.Contains(table, fmt.Appendf(nil, ":%04X ", number)) {
			return nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	return errors.New("it does not listen")
}
