package sim

import (
	"iter"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"example.com/eddy/internal/env"
	"example.com/eddy/internal/goroutine"
	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/queue"
)

// A scheduler runs tasks one at a time, and moves the clock when none can run.
//
// A task is a coroutine: a loop, or work that a loop has started elsewhere. It runs until it parks. The test's
// goroutine counts as a task too, and when that one parks it runs the scheduler. So nothing here needs a lock.
type scheduler struct {
	random
	now    int64 // in nanoseconds
	events queue.Heap[*event]
	serial uint64 // of the latest event

	test     task
	current  *task
	runnable []*task
	steps    int // since time last passed, or the test last ran

	// Nothing announces that a condition holds or that a context has ended, so these are polled.
	awaiting []*task
	contexts queue.Map[<-chan struct{}, *queue.Set[*callback]]
	unpolled int // steps since that was done

	owner    atomic.Uintptr // the goroutine of the current task
	intruded atomic.Bool    // another goroutine has used a loop
	failure  string         // the first, until it is reported
}

// maxSteps is how often tasks may run with no time passing.
const maxSteps = 1 << 20

// An event is something that is due at a time. Those of one time fire in the order they were scheduled.
type event struct {
	queue.Position
	at     int64 // zero unless it is scheduled
	serial uint64
	target interface{ fire() }
}

type task struct {
	event     // the deadline of a park
	scheduler *scheduler
	process   *process // nil for the test
	next      func() (struct{}, bool)
	yield     func(struct{}) bool

	running bool        // it is the current task, or is waiting for one that it has resumed
	parked  bool        // it waits, and has not been woken
	ready   func() bool // what it awaits
	inspect func()      // to run on its goroutine, without ending the park
}

// A callback is a function for the scheduler itself to call.
type callback struct {
	event
	process *process
	fn      func()
}

func (c *callback) fire() { c.fn() }

func (s *scheduler) init(seed uint64) {
	s.random, s.now = random{rand.New(rand.NewPCG(seed, 0))}, startTime
	s.events.Less = func(a, b *event) bool { return a.at < b.at || a.at == b.at && a.serial < b.serial }
	s.test.scheduler, s.test.target, s.current = s, &s.test, &s.test
	s.claim()
}

// schedule sets or moves the time of e.
func (s *scheduler) schedule(e *event, at int64) {
	s.serial++
	e.at, e.serial = at, s.serial
	s.events.Fix(e)
}

func (s *scheduler) cancel(e *event) {
	s.events.Remove(e)
	e.at = 0
}

// newTask returns a task that will run work once it is woken or resumed.
func (s *scheduler) newTask(p *process, work func()) *task {
	t := &task{scheduler: s, process: p, parked: true}
	t.target = t
	t.next, _ = iter.Pull(func(yield func(struct{}) bool) {
		defer s.cancel(&t.event)
		t.yield = yield
		s.claim()
		work()
	})
	return t
}

// fire wakes the task.
func (t *task) fire() {
	if t.parked && t.process != nil {
		t.scheduler.runnable = append(t.scheduler.runnable, t)
	}
	t.parked = false
}

// resume runs t until it parks or ends. If it ends its goroutine, as t.Fatal does, the caller's ends too.
func (s *scheduler) resume(t *task) {
	caller, owner := s.current, s.owner.Load()
	defer func() {
		s.current, t.running = caller, false
		s.owner.Store(owner)
	}()
	s.current, t.running, t.parked = t, true, false
	t.next()
}

// resumeToExit resumes a task that is going to end its goroutine, and spares the caller's.
func (s *scheduler) resumeToExit(t *task) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.resume(t)
	}()
	<-done
}

// park suspends the current task until it is woken or the deadline has come. If that has passed, the other tasks
// merely get a turn. It returns false to the test if the simulation cannot go on.
func (s *scheduler) park(deadline int64) bool {
	t := s.current
	t.parked = true
	switch {
	case deadline <= s.now:
		t.fire()
	case deadline == poller.Never:
		s.cancel(&t.event)
	case deadline != t.at:
		s.schedule(&t.event, deadline)
	}
	if t == &s.test {
		return s.run()
	}
	for t.yield(struct{}{}) && t.inspect != nil {
		t.inspect()
	}
	s.claim()
	return true
}

// parkUntil is like park, but also ends once ready holds.
func (s *scheduler) parkUntil(ready func() bool, deadline int64) bool {
	t := s.current
	t.ready = ready
	if t != &s.test {
		s.awaiting = append(s.awaiting, t)
	}
	defer func() { t.ready = nil }()
	return s.park(deadline)
}

// run runs the tasks until the test's condition holds, or the test has been woken and all others are idle. It
// returns false after a failure, or if nothing can ever happen.
func (s *scheduler) run() bool {
	for s.steps = 0; s.failure == "" && !s.intruded.Load() && s.steps < maxSteps; {
		for len(s.events.Items) > 0 && s.events.Items[0].at <= s.now {
			e := s.events.Items[0]
			s.cancel(e)
			e.target.fire()
		}
		if len(s.runnable) == 0 || s.unpolled > len(s.awaiting)+s.contexts.Len() {
			s.poll()
		}
		switch {
		case s.test.ready != nil && s.test.ready():
			return true
		case len(s.runnable) > 0:
			s.step()
		case !s.test.parked:
			return true
		case s.stuck():
			return false
		default:
			s.now, s.steps = s.events.Items[0].at, 0
		}
	}
	return false
}

// stuck reports whether no event is to come, other than the timeout of the test's condition.
func (s *scheduler) stuck() bool {
	events := s.events.Items
	return len(events) == 0 || len(events) == 1 && events[0] == &s.test.event && s.test.ready != nil
}

// step runs one of the runnable tasks.
func (s *scheduler) step() {
	i, last := 0, len(s.runnable)-1
	if last > 0 {
		i = s.source.IntN(last + 1)
	}
	t := s.runnable[i]
	s.runnable[i], s.runnable = s.runnable[last], s.runnable[:last]
	s.steps++
	s.unpolled++
	if t.process.crashed {
		s.resumeToExit(t)
	} else {
		s.resume(t)
	}
}

func (s *scheduler) poll() {
	s.unpolled = 0
	for done, callbacks := range s.contexts.All() {
		if env.IsClosed(done) {
			s.contexts.Delete(done)
			for c := range callbacks.All() {
				callbacks.Delete(c)
				c.fire()
			}
		}
	}
	s.awaiting = slices.DeleteFunc(s.awaiting, func(t *task) bool {
		if t.ready != nil && t.ready() {
			t.fire()
		}
		return t.ready == nil || !t.parked
	})
}

// afterDone has c fire once done is closed.
func (s *scheduler) afterDone(done <-chan struct{}, c *callback) (stop func() bool) {
	callbacks, ok := s.contexts.Get(done)
	if !ok {
		callbacks = new(queue.Set[*callback])
		s.contexts.Put(done, callbacks)
	}
	callbacks.Add(c)
	return func() bool {
		stopped := callbacks.Delete(c)
		if stopped && callbacks.Len() == 0 {
			s.contexts.Delete(done)
		}
		return stopped
	}
}

// claim notes that the caller's goroutine is that of the current task.
func (s *scheduler) claim() { s.owner.Store(goroutine.Current()) }

// isOwner reports whether the caller is the current task. If not, the simulation fails. Any goroutine may call it.
func (s *scheduler) isOwner() bool {
	if s.owner.Load() == goroutine.Current() {
		return true
	}
	s.intruded.Store(true)
	return false
}
