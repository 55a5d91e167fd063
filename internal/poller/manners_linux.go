package poller

import (
	"runtime/metrics"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	slowPark     = int64(2 * time.Millisecond)
	lingerMillis = 1
	lingerLease  = int64(25 * time.Millisecond)

	often      = int64(10 * time.Millisecond)
	beatPeriod = 50 * time.Millisecond
	idleBeats  = 20
)

// manners settles the two ways in which a goroutine that parks and makes raw system calls falls
// out with the Go scheduler.
//
// When other goroutines keep every P busy, nobody looks at the runtime's poller for 10 ms, and a
// parked loop then queues for as long again. So a loop that comes back from a slow park and finds
// goroutines waiting for a P takes out a lease. While that lasts it lingers: it keeps its P for up
// to 1 ms before it parks. It is preempted like any busy goroutine, and the lease ends with the
// first linger in which nothing arrives.
//
// The runtime's monitor thread, which preempts goroutines and polls for them while every P is busy,
// goes to sleep when the process is idle. An ordinary system call wakes it, and so does a runtime
// timer, but a raw call does not: a loop that went from idle to busy would keep its P for a minute.
// So the loop makes one ordinary call when it resumes. But a monitor that is roused that way wakes
// fifty times in the next millisecond. So a loop that resumes often keeps a slow timer going
// instead, until it has been idle for a second.
type manners struct {
	resumedAt   int64 // from the last park; the next is timed from there, which spares a clock read
	lingerUntil int64
	runnable    [1]metrics.Sample

	rousedAt int64
	timer    *time.Timer
	beats    atomic.Int32 // how many more times the timer fires; zero once it has stopped
}

func (m *manners) mayLinger() bool { return m.lingerUntil != 0 && Now() < m.lingerUntil }

func (m *manners) stopLingering() { m.lingerUntil = 0 }

// resume is called as a wait ends.
func (m *manners) resume(parked bool) {
	if parked {
		now := Now()
		if now-m.resumedAt >= slowPark && m.contended() {
			m.lingerUntil = now + lingerLease
		}
		m.resumedAt = now
	}
	if beats := m.beats.Load(); beats == 0 || beats != idleBeats && !m.beats.CompareAndSwap(beats, idleBeats) {
		m.rouseMonitor()
	}
}

func (m *manners) contended() bool {
	m.runnable[0].Name = "/sched/goroutines/runnable:goroutines"
	metrics.Read(m.runnable[:])
	return m.runnable[0].Value.Uint64() > 0
}

func (m *manners) rouseMonitor() {
	now := Now()
	if now-m.rousedAt < often && m.beats.CompareAndSwap(0, idleBeats) {
		if m.timer == nil {
			m.timer = time.AfterFunc(Never, m.beat)
		}
		m.timer.Reset(beatPeriod)
	}
	m.rousedAt = now
	_, _, _ = unix.Syscall(unix.SYS_GETPID, 0, 0, 0)
}

// beat runs on a goroutine of the timer's.
func (m *manners) beat() {
	if m.beats.Add(-1) > 0 {
		m.timer.Reset(beatPeriod)
	}
}

func (m *manners) close() {
	if m.beats.Swap(0) > 0 {
		m.timer.Stop()
	}
}
