package main

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"syscall"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/process"
	"example.com/eddy/stream"
)

func processRows() []row { return []row{startRow(1), startRow(16), outputRow(), inputRow()} }

// runChild calls done once the child has succeeded.
func runChild(t *trial, loop *eddy.Loop, cmd *exec.Cmd, config process.Config, done func()) *process.Process {
	return assert.Must(process.Start(t.ctx, loop, cmd, config, func(_ eddy.ChildStatus, err error) {
		must(err)
		done()
	}))
}

// startRow runs short children, each with three pipes.
func startRow(atOnce int) row {
	echo := assert.Must(exec.LookPath("echo"))
	return row{
		name: fmt.Sprintf("process/start/%d-at-once", atOnce), against: "`exec.Cmd.Run`",
		eddy: func(t *trial) func(int) {
			loop := t.newLoop()
			return t.shareOutOn(loop, atOnce, func(done func()) {
				var out bytes.Buffer
				config := process.Config{Stdin: &stream.Handler{}, Stdout: copyingTo(&out), Stderr: copyingTo(&bytes.Buffer{})}
				runChild(t, loop, exec.Command(echo, "hello"), config, func() {
					want(out.String(), "hello\n")
					done()
				}).Stdin.Close()
			})
		},
		standard: func(*trial) func(int) {
			return shareOut(atOnce, func() func() {
				return func() {
					var out bytes.Buffer
					cmd := exec.Command(echo, "hello")
					cmd.Stdin, cmd.Stdout, cmd.Stderr = &bytes.Buffer{}, &out, &bytes.Buffer{}
					cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // as package process does by default
					must(cmd.Run())
					want(out.String(), "hello\n")
				}
			})
		},
	}
}

// pipeBlock is the unit of the rows for bulk data. Their children stay in this session, since the kernel may
// schedule another differently.
const pipeBlock = 64 << 10

func outputRow() row {
	measure := func(run func(*exec.Cmd, io.Writer)) func(int) {
		zeros := make([]byte, pipeBlock)
		return func(n int) {
			got := newChecker(zeros)
			run(exec.Command("dd", "if=/dev/zero", "bs="+strconv.Itoa(pipeBlock), "count="+strconv.Itoa(n)), got)
			want(got.total, n*pipeBlock)
		}
	}
	return row{
		name: "process/read/64K", against: "`exec.Cmd.Stdout`",
		eddy: func(t *trial) func(int) {
			loop := t.newLoop()
			return measure(func(cmd *exec.Cmd, out io.Writer) {
				runChild(t, loop, cmd, process.Config{Stdout: copyingTo(out), NoGroup: true}, func() {})
				must(loop.Run(t.ctx))
			})
		},
		standard: func(*trial) func(int) {
			return measure(func(cmd *exec.Cmd, out io.Writer) {
				cmd.Stdout = out
				must(cmd.Run())
			})
		},
	}
}

func inputRow() row {
	block := text(pipeBlock)
	measure := func(run func(cmd *exec.Cmd, n int)) func(int) {
		return func(n int) {
			var out bytes.Buffer
			cmd := exec.Command("wc", "-c")
			cmd.Stdout = &out
			run(cmd, n)
			want(string(bytes.TrimSpace(out.Bytes())), strconv.Itoa(n*pipeBlock))
		}
	}
	return row{
		name: "process/write/64K", against: "`exec.Cmd.StdinPipe`",
		eddy: func(t *trial) func(int) {
			loop := t.newLoop()
			return measure(func(cmd *exec.Cmd, n int) {
				produce := func(s *stream.Stream) {
					for ; n > 0 && !s.Full(); n-- {
						s.Write(block)
					}
					if n == 0 {
						s.Close()
					}
				}
				produce(runChild(t, loop, cmd, process.Config{Stdin: &stream.Handler{Drained: produce}, NoGroup: true}, func() {}).Stdin)
				must(loop.Run(t.ctx))
			})
		},
		standard: func(*trial) func(int) {
			return measure(func(cmd *exec.Cmd, n int) {
				in := assert.Must(cmd.StdinPipe())
				must(cmd.Start())
				for range n {
					assert.Must(in.Write(block))
				}
				must(in.Close())
				must(cmd.Wait())
			})
		},
	}
}
