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

// An entrant is a running contender: the process that is measured, and the one that takes the turns,
// which is its load or itself.
type entrant struct {
	name            string
	subject, runner *exec.Cmd
	frozen          bool // between turns
	orders          io.Writer
	answers         *bufio.Scanner
	said            [2]bytes.Buffer // by the subject and by its load
}

// A sample is one turn, with what it cost the subject.
type sample struct {
	turn.Result
	cpu      time.Duration
	resident int
}

func (l *lab) enter(w workload, c contender) (e *entrant, err error) {
	ports, err := freePorts()
	if err != nil {
		return nil, err
	}
	prepare := func(command string, cpu int) (*exec.Cmd, error) {
		words := strings.Fields(strings.NewReplacer("PORT", ports[0], "UPSTREAM", ports[1]).Replace(command))
		if words[0], err = l.program(words[0]); w.kind != everyCore {
			words = append([]string{"taskset", "-c", strconv.Itoa(cpu)}, words...)
		}
		cmd := exec.CommandContext(l.ctx, words[0], words[1:]...)
		cmd.Dir, cmd.SysProcAttr = l.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		cmd.Env = append(os.Environ(), "PORT="+ports[0], "UPSTREAM="+ports[1],
			fmt.Sprint("TURN_MILLIS=", cmp.Or(w.turn.Milliseconds(), 30)))
		return cmd, err
	}
	e = &entrant{name: c.name, frozen: w.kind == computing}
	if e.subject, err = prepare(c.command, l.serverCPU); err != nil {
		return nil, err
	}
	e.subject.Stderr, e.runner = &e.said[0], e.subject
	if w.load != "" {
		if e.runner, err = prepare(w.load, l.loadCPU); err != nil {
			return nil, err
		}
		e.runner.Stderr = &e.said[1]
		if err = e.subject.Start(); err == nil {
			err = awaitListener(ports[0])
		}
	}
	if err == nil {
		err = e.startRunner()
	}
	if err != nil {
		return nil, e.fail(err)
	}
	return e, nil
}

func (e *entrant) startRunner() (err error) {
	if e.orders, err = e.runner.StdinPipe(); err != nil {
		return err
	}
	answers, err := e.runner.StdoutPipe()
	if err != nil {
		return err
	}
	if err := e.runner.Start(); err != nil {
		return err
	}
	if e.answers = bufio.NewScanner(answers); !e.answers.Scan() {
		return errors.New("it did not get ready")
	}
	e.freeze(syscall.SIGSTOP)
	return nil
}

func (e *entrant) freeze(signal syscall.Signal) {
	if e.frozen {
		_ = e.subject.Process.Signal(signal)
	}
}

func (e *entrant) takeTurn() (s sample, err error) {
	e.freeze(syscall.SIGCONT)
	defer e.freeze(syscall.SIGSTOP)
	cpu, resident := e.usage()
	_, _ = io.WriteString(e.orders, "\n")
	if !e.answers.Scan() {
		return s, e.fail(errors.New("it did not finish its turn"))
	}
	s.cpu, s.resident = e.usage()
	s.cpu, s.resident = s.cpu-cpu, s.resident-resident
	s.Result, err = turn.Parse(e.answers.Text())
	return s, err
}

// usage returns the subject's processor time and resident memory.
func (e *entrant) usage() (cpu time.Duration, resident int) {
	var t unix.Timespec
	pid := e.subject.Process.Pid
	_ = unix.ClockGettime(int32(^pid<<3|2), &t) // the clock that clock_getcpuclockid names
	// Unlike the counters in statm, this is exact.
	rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	_, rest, _ := strings.Cut(string(rollup), "Rss:")
	_, _ = fmt.Sscan(rest, &resident)
	return time.Duration(t.Nano()), resident << 10
}

func (e *entrant) end() {
	for _, cmd := range []*exec.Cmd{e.runner, e.subject} {
		if cmd.Process != nil {
			_, _ = cmd.Process.Kill(), cmd.Wait()
		}
	}
}

func (e *entrant) fail(err error) error {
	e.end()
	return fmt.Errorf("%s: %w\n%s%s", e.name, err, &e.said[0], &e.said[1])
}

// nextPort stays below the kernel's range for clients, thousands of which are taken during a race.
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
