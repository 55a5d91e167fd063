package process

import (
	"cmp"
	"errors"
	"os/exec"
	"syscall"

	"example.com/eddy"
	"example.com/eddy/stream"
)

// maxLargePipes is how many of a loop's children may have larger pipes for their input and output. Linux counts
// the sizes of all of a user's pipes against one limit, past which new ones are tiny.
const maxLargePipes = 4

// stdio is the pipes of a child. Those that it does not need are nil.
type stdio struct {
	input, output, errorOutput *pipe

	openOutputs int
	waitDelay   eddy.Timer
	outputEnded bool // that timer has fired
}

// pipes yields those that exist.
func (s *stdio) pipes(yield func(*pipe) bool) {
	for _, pipe := range [...]*pipe{s.input, s.output, s.errorOutput} {
		if pipe != nil && !yield(pipe) {
			return
		}
	}
}

func (p *Process) openPipes() (err error) {
	open := func(h *stream.Handler, d stream.Direction, config stream.Config) (opened *pipe, s *stream.Stream) {
		if h == nil || err != nil {
			return nil, nil
		}
		if opened, err = openPipe(p.loop(), d, config); err != nil {
			return nil, nil
		}
		return opened, opened.stream
	}
	p.input, p.Stdin = open(p.config.Stdin, stream.Writing, p.config.Stream)
	p.output, p.Stdout = open(p.config.Stdout, stream.Reading, p.config.Stream)
	p.errorOutput, p.Stderr = open(p.config.Stderr, stream.Reading, p.config.Stream)

	// A writer of the Cmd gets a stream too, which the program does not see.
	if w := p.cmd.Stdout; isCopied(w) {
		p.config.MergeStderr = p.config.MergeStderr || sameWriter(w, p.cmd.Stderr)
		p.config.Stdout = p.copyTo(w)
		p.output, _ = open(p.config.Stdout, stream.Reading, stream.Config{})
	}
	if w := p.cmd.Stderr; isCopied(w) && !p.config.MergeStderr {
		p.config.Stderr = p.copyTo(w)
		p.errorOutput, _ = open(p.config.Stderr, stream.Reading, stream.Config{})
	}
	for pipe := range p.pipes {
		if pipe != p.errorOutput && p.loopState.processes.Len() < maxLargePipes {
			enlargePipe(pipe.childEnd)
		}
	}
	return err
}

// discardPipes undoes openPipes. The streams have no handlers yet, so the program hears nothing of them.
func (p *Process) discardPipes() {
	p.closeChildEnds()
	for pipe := range p.pipes {
		pipe.stream.Abort(nil)
		pipe.release()
	}
}

// closeChildEnds may run off the loop.
func (p *Process) closeChildEnds() {
	for pipe := range p.pipes {
		_ = pipe.childEnd.Close()
	}
}

func (p *Process) connectPipes() {
	if p.Stdin != nil {
		p.Stdin.SetHandler(p.config.Stdin)
	}
	p.connectOutput(p.output, p.config.Stdout)
	p.connectOutput(p.errorOutput, p.config.Stderr)
}

func (p *Process) connectOutput(output *pipe, h *stream.Handler) {
	if output == nil {
		return
	}
	if h.Data == nil { // the stream would not read, and the child would wait for it
		discarding := *h
		discarding.Data = func(_ *stream.Stream, in stream.Input) { in.Discard(in.Len()) }
		h = &discarding
	}
	output.stream.SetHandler(h)
	output.stream.AfterClose(p.outputClosed)
	p.openOutputs++
}

func (p *Process) outputClosed(err error) {
	p.openOutputs--
	if !errors.Is(err, stream.ErrDetached) {
		p.outputErr = cmp.Or(p.outputErr, err)
	}
	p.advance()
}

func (p *Process) startWaitDelay() {
	if p.config.WaitDelay > 0 && !p.outputEnded {
		p.waitDelay.Start(p.config.WaitDelay)
	}
}

func (p *Process) endOutput() {
	if p.awaitGroup() { // Stop has come since the timer was set
		return
	}
	p.outputEnded = true
	for pipe := range p.pipes {
		if pipe != p.input {
			pipe.endInput()
		}
	}
}

func (p *Process) cutError() error {
	for pipe := range p.pipes {
		if pipe.wasCut() {
			return exec.ErrWaitDelay
		}
	}
	return nil
}

// closePipes comes after the outputs have closed. A process that has inherited the input must not keep
// that open, so what it has not taken is dropped.
func (p *Process) closePipes() {
	switch {
	case p.Stdin == nil:
	case p.Stdin.Buffered() > 0:
		p.Stdin.Abort(syscall.EPIPE)
	default:
		p.Stdin.Close()
	}
	for pipe := range p.pipes {
		pipe.release()
	}
}
