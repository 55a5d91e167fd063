package poller

import (
	"runtime/metrics"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	slowPark    = int64(2 * time.Millisecond)
	blockMillis = 1
	blockPeriod = int64(25 * time.Millisecond)

	frequentResume = int64(10 * time.Millisecond)
	tickPeriod     = 50 * time.Millisecond
	idleTicks      = 20
)

// schedulerCompat works around two problems that the Go scheduler has with a goroutine that parks and
// makes raw system calls.
//
// Late wake-ups. When other goroutines keep every P busy, nothing checks the runtime's poller for
// 10 ms, and a parked loop then waits as long again in the run queue. So if a loop returns from a slow
// park and finds goroutines waiting for a P, then for the next blockPeriod it blocks in the kernel for
// up to 1 ms, keeping its P, before it parks. It is preempted like any busy goroutine, and the period
// ends early with the first such wait in which nothing arrives.
//
// No preemption. The runtime's monitor thread (sysmon), which preempts goroutines and polls for them
// while every P is busy, sleeps when the process is idle. An ordinary system call wakes it, and so
// does a runtime timer, but a raw call does not: a loop that went from idle to busy would keep its P
// for a minute. So the loop makes one ordinary call when it resumes. After such a call, however, the
// monitor wakes fifty times in the next millisecond. So a loop that resumes often keeps a slow timer
// running instead, until it has been idle for a second.
type schedulerCompat struct {
	resumedAt  int64 // from the last park; the next is timed from there, which saves a clock read
	blockUntil int64
	runnable   [1]metrics.Sample

	monitorWokenAt int64
	timer          *time.Timer
	ticksLeft      atomic.Int32 // how many more times the timer fires; zero once it has stopped
}

func (c *schedulerCompat) mayBlock() bool { return c.blockUntil != 0 && Now() < c.blockUntil }

func (c *schedulerCompat) stopBlocking() { c.blockUntil = 0 }

// resume is called as a wait ends.
func (c *schedulerCompat) resume(parked bool) {
	if parked {
		now := Now()
		if now-c.resumedAt >= slowPark && c.contended() {
			c.blockUntil = now + blockPeriod
		}
		c.resumedAt = now
	}
	left := c.ticksLeft.Load()
	running := left != 0
	if running && left != idleTicks {
		running = c.ticksLeft.CompareAndSwap(left, idleTicks)
	}
	if !running {
		c.wakeMonitor()
	}
}

func (c *schedulerCompat) contended() bool {
	c.runnable[0].Name = "/sched/goroutines/runnable:goroutines"
	metrics.Read(c.runnable[:])
	return c.runnable[0].Value.Uint64() > 0
}

func (c *schedulerCompat) wakeMonitor() {
	now := Now()
	if now-c.monitorWokenAt < frequentResume {
		c.startTimer()
	}
	c.monitorWokenAt = now
	_, _, _ = unix.Syscall(unix.SYS_GETPID, 0, 0, 0)
}

func (c *schedulerCompat) startTimer() {
	if !c.ticksLeft.CompareAndSwap(0, idleTicks) {
		return
	}
	if c.timer == nil {
		c.timer = time.AfterFunc(Never, c.tick)
	}
	c.timer.Reset(tickPeriod)
}

// tick runs on the timer's goroutine.
func (c *schedulerCompat) tick() {
	if c.ticksLeft.Add(-1) > 0 {
		c.timer.Reset(tickPeriod)
	}
}

func (c *schedulerCompat) close() {
	if c.ticksLeft.Swap(0) > 0 {
		c.timer.Stop()
	}
}
