package process

import (
	"context"
	"errors"
	"sync"

	"example.com/eddy"
)

// launch has a worker start the child, and then calls launched on the loop.
func (p *Process) launch(ctx context.Context) error {
	if p.cmd.Err != nil {
		return p.cmd.Err
	}
	// A loop that closes drops a job's result, which here would be a child that nobody reaps. So the result
	// is shared, and whichever of the worker and the loop comes first decides whether there is a child.
	var (
		attempt sync.Once
		started *group
	)
	work := func(context.Context) (_ struct{}, err error) {
		attempt.Do(func() {
			defer p.closeChildEnds()
			if !p.loopState.closing.Load() {
				started, err = p.startCmd()
			}
		})
		return struct{}{}, err
	}
	p.child.Expect()
	return eddy.Submit(ctx, p.loop(), p.loopState.starters, work, func(_ struct{}, err error) {
		if errors.Is(err, eddy.ErrClosed) {
			p.loopState.closing.Store(true)
		}
		attempt.Do(p.closeChildEnds) // waits only if the loop is closing during the attempt
		if started == nil {
			p.child.Stop()
		}
		p.launched(started, err)
	})
}

// startCmd runs off the loop.
func (p *Process) startCmd() (*group, error) {
	cmd := p.cmd
	stdout, stderr := cmd.Stdout, cmd.Stderr
	defer func() { cmd.Stdout, cmd.Stderr = stdout, stderr }() // the program may look for its writers there
	if p.input != nil {
		cmd.Stdin = p.input.childEnd
	}
	if p.output != nil {
		cmd.Stdout = p.output.childEnd
	}
	if p.errorOutput != nil {
		cmd.Stderr = p.errorOutput.childEnd
	} else if p.config.MergeStderr {
		cmd.Stderr = cmd.Stdout
	}
	if cmd.WaitDelay == 0 && isCopied(cmd.Stdin) {
		cmd.WaitDelay = max(p.config.WaitDelay, 0)
	}
	return startGroup(cmd, p.config.NoGroup)
}
