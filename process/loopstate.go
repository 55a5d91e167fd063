package process

import (
	"cmp"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/queue"
)

// closeWait bounds how long a closing loop waits for the children that it has killed, and for writes of
// their output. A child may be stuck in the kernel, or have become another user's. It is then reaped in the
// background.
const closeWait = time.Second

// A loopState is what the processes of one loop share.
type loopState struct {
	loop      *eddy.Loop
	starters  *eddy.Pool
	closing   atomic.Bool // the starters are to start no more
	processes queue.Set[*Process]
}

var loopStates = eddy.NewLocal(newLoopState, (*loopState).close)

func newLoopState(loop *eddy.Loop) *loopState {
	// A goroutine keeps its P from the fork until the exec, so leave one for the loop if there are two.
	starters, _ := eddy.NewPool(eddy.PoolConfig{Workers: max(runtime.GOMAXPROCS(0)-1, 1)}) // fails only if negative
	return &loopState{loop: loop, starters: starters}
}

// close kills and reaps every child. The loop has completed its jobs by now, so none is starting. Its
// streams close before or after this, and whichever comes last reports the result.
func (l *loopState) close() {
	var processes []*Process
	for p := range l.processes.All() {
		processes = append(processes, p)
		p.cause = cmp.Or(p.cause, eddy.ErrClosed)
		p.kill()
		if p.phase == running {
			p.child.Stop()
			p.reap()
		}
	}
	deadline := time.Now().Add(closeWait)
	for _, p := range slices.Backward(processes) {
		for p.tasks.Len() > 0 {
			task, _ := p.tasks.First()
			select {
			case <-task:
			case <-time.After(time.Until(deadline)):
			}
			p.tasks.Delete(task)
		}
		p.phase = gone
		defer p.advance() // so that a panic in one callback skips no other
	}
}
