package main

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/testcert"
)

// emulator is the command, if any, that this program needs to run.
var emulator []string

// A process is the parent's handle on a server. [runServer] is the other side.
type process struct {
	setup
	fail   func(error)
	before sample // when it had just started

	cmd      *exec.Cmd
	input    io.WriteCloser
	output   *json.Decoder
	stopping atomic.Bool
	exited   chan struct{}
}

func newProcess(r role, o options, cert *testcert.Cert, fail func(error)) *process {
	return &process{fail: fail, setup: setup{
		Role: r, Loops: o.loops, Patience: o.patience, Interval: o.interval(),
		Addresses: addresses{"127.0.0.1:0", "127.0.0.1:0"},
		Cert:      cert.Leaf.Raw, Key: assert.Must(x509.MarshalPKCS8PrivateKey(cert.PrivateKey)),
	}}
}

// start returns once the server listens. If it has run before, that is on the same addresses.
func (p *process) start(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	words := slices.Concat(emulator, []string{self, "-child"})
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	input, inErr := cmd.StdinPipe()
	output, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return err
	}
	p.cmd, p.input, p.output, p.exited = cmd, input, json.NewDecoder(output), make(chan struct{})
	p.stopping.Store(false)
	go func() {
		defer close(p.exited)
		err := cmd.Wait()
		if said := strings.TrimPrefix(strings.TrimSpace(stderr.String()), "soak: "); said != "" || !p.stopping.Load() {
			p.fail(fmt.Errorf("%s (%s)", cmp.Or(said, fmt.Sprint("the process has ended: ", err)), p.Role))
		}
	}()
	if p.Addresses, err = ask[addresses](p, assert.Must(json.Marshal(p.setup))); err != nil {
		return err
	}
	p.before, err = p.measure()
	return err
}

// ask sends the server a line, and returns its answer.
func ask[T sample | addresses](p *process, line []byte) (answer T, err error) {
	defer p.failIfStalled().Stop()
	if _, err = p.input.Write(append(line, '\n')); err == nil {
		err = p.output.Decode(&answer)
	}
	if err != nil {
		<-p.exited // which reports the cause
	}
	return answer, err
}

func (p *process) failIfStalled() *time.Timer {
	return time.AfterFunc(p.Patience, func() { p.fail(fmt.Errorf("stall: no answer for %v (%s)", p.Patience, p.Role)) })
}

func (p *process) measure() (sample, error) {
	s, err := ask[sample](p, nil)
	dir := fmt.Sprintf("/proc/%d/fd/", p.cmd.Process.Pid)
	files, _ := os.ReadDir(dir) // the server may have no descriptor to do it with
	s.Descriptors = len(files)
	for _, file := range files {
		if name, _ := os.Readlink(dir + file.Name()); strings.HasPrefix(name, "pipe:") {
			s.Pipes++
		}
	}
	return s, err
}

// await measures until check passes, or patience runs out.
func (p *process) await(check func(sample) error) (sample, error) {
	for deadline := time.Now().Add(p.Patience); ; time.Sleep(max(20*time.Millisecond, p.Interval/30)) {
		s, err := p.measure()
		if err != nil {
			return s, err
		}
		if err = check(s); err == nil {
			return s, nil
		} else if time.Now().After(deadline) {
			return s, fmt.Errorf("%w (%s)", err, p.Role)
		}
	}
}

// shutDown stops the server in an orderly way.
func (p *process) shutDown() {
	defer p.failIfStalled().Stop()
	p.stopping.Store(true)
	_ = p.input.Close()
	<-p.exited
}

func (p *process) kill() {
	p.stopping.Store(true)
	_ = p.cmd.Process.Kill()
	<-p.exited
}
