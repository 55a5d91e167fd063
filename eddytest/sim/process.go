package sim

import (
	"context"
	"runtime"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/guard"
	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/queue"
)

// A process is all that a host has from a start to a crash: loops, tasks and sockets. It is the environment of
// those loops. This file has their clock and their scheduler.
type process struct {
	sim   *Sim
	host  *Host
	loops []*eddy.Loop
	main  *task // runs the program
	tasks queue.Set[*task]

	frozenUntil     int64
	exited, crashed bool

	files []file            // by descriptor, less firstDescriptor
	free  queue.FIFO[int32] // the gaps in files

	connections   []*tcpSocket
	dialed        map[flow]struct{}
	tcpListeners  portTable[*listener]
	unixListeners map[string]*listener
	udpSockets    portTable[*udpSocket]
}

func newProcess(h *Host) *process {
	return &process{
		sim: h.sim, host: h, dialed: make(map[flow]struct{}), unixListeners: make(map[string]*listener),
		tcpListeners: make(portTable[*listener]), udpSockets: make(portTable[*udpSocket]),
	}
}

func (p *process) newLoop() (*eddy.Loop, error) {
	loop, err := eddy.New(p.host.config.Loop)
	if err != nil {
		return nil, err
	}
	return loop, p.attach(loop)
}

func (p *process) attach(loop *eddy.Loop) error {
	p.loops = append(p.loops, loop)
	return env.Attach(loop, &env.Env{Clock: p, Poller: p.driver, Sockets: p, Resolver: p.sim.resolver(), Go: p.spawn, Scheduler: p})
}

func (p *process) newTask(work func()) (t *task) {
	t = p.sim.newTask(p, func() {
		defer p.tasks.Delete(t)
		p.proceed()
		guard.Run(work, func(failure *guard.Panic) {
			if !failure.IsGoexit() && !p.crashed {
				p.sim.failf("host %s: panic: %v\n\n%s", p.host, failure.Value, failure.Stack)
			}
		})
	})
	p.tasks.Add(t)
	return t
}

func (p *process) spawn(work func()) {
	if p.sim.isOwner() && !p.crashed {
		p.newTask(work).fire()
	}
}

// proceed is called by a task before it goes on with the program's work.
func (p *process) proceed() {
	for p.frozenUntil > p.sim.now && !p.crashed {
		p.sim.park(p.frozenUntil)
	}
	if p.crashed {
		runtime.Goexit()
	}
}

// wakeLoops has them read their clocks, and any task that is frozen its new deadline.
func (p *process) wakeLoops() {
	for t := range p.tasks.All() {
		t.fire()
	}
}

// stop asks the program to end in order.
func (p *process) stop() {
	p.frozenUntil = 0
	p.wakeLoops()
	for _, loop := range p.loops {
		loop.Stop()
	}
}

// crash abandons the loops, since closing them would run the program's callbacks.
func (p *process) crash() {
	p.crashed = true
	for len(p.connections) > 0 {
		p.connections[0].vanish()
	}
	p.files, p.free = nil, queue.FIFO[int32]{}
	for _, loop := range p.loops {
		loop.Break() // the crash may come from one of its callbacks
	}
	for done, callbacks := range p.sim.contexts.All() {
		for c := range callbacks.All() {
			if c.process == p && callbacks.Delete(c) && callbacks.Len() == 0 {
				p.sim.contexts.Delete(done)
			}
		}
	}
	var tasks []*task
	for t := range p.tasks.All() {
		tasks = append(tasks, t)
	}
	for i := len(tasks) - 1; i >= 0; i-- { // a group's loops before the task that may close them
		if !tasks[i].running { // one that is ends at its next wait
			p.sim.resumeToExit(tasks[i])
		}
	}
}

// These make up env.Clock.

func (p *process) Now() int64                       { return p.sim.now }
func (p *process) Wall() time.Time                  { return wallStart.Add(p.sim.Elapsed()).Add(p.host.wallOffset) }
func (p *process) SleepUntil(instant int64)         { p.sim.sleepUntil(instant) }
func (p *process) Hold(int64, time.Duration) func() { return nil }

// These make up env.Scheduler.

func (p *process) Visit(wake func()) bool {
	s := p.sim
	if !s.isOwner() || s.current != &s.test {
		return false
	}
	if s.test.ready == nil { // a condition is asked after every step, so waking would never end
		wake()
	}
	return true
}

func (p *process) Await(ready func() bool) {
	for p.sim.isOwner() && !ready() {
		p.sim.wait(ready, poller.Never)
	}
}

func (p *process) AfterDone(ctx context.Context, fn func()) (stop func() bool) {
	if ctx.Done() == nil || !p.sim.isOwner() {
		return func() bool { return true }
	}
	return p.sim.afterDone(ctx.Done(), &callback{process: p, fn: fn})
}

func (p *process) After(delay time.Duration, fn func()) (stop func() bool) {
	c := &callback{process: p, fn: fn}
	c.target = c
	p.sim.schedule(&c.event, p.sim.after(delay))
	return func() bool {
		scheduled := c.at != 0
		p.sim.cancel(&c.event)
		return scheduled
	}
}
