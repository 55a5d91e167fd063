package web

import "example.com/eddy"

const maxSpareCalls = 256

// A callSet is what the clients on one loop share.
type callSet struct {
	loop   *eddy.Loop
	closed bool

	active    []*call
	spare     []*call
	keepAlive eddy.Async // active while any call is, since the connections never keep the loop alive

	ready   []*call // that have work to do outside their stream's callbacks
	runner  eddy.Timer
	fedIn   uint64 // the iteration in which runner was
	yielded bool   // its last run only let others go first

	collected int // memory of the bodies that are being collected

	scratch []byte   // for building what one call writes
	names   []string // for sorting a request's fields
}

var callSets = eddy.NewLocal(func(loop *eddy.Loop) *callSet {
	set := &callSet{loop: loop}
	set.keepAlive.Init(loop, func() {})
	set.runner.Init(loop, set.runReady)
	return set
}, (*callSet).close)

func (set *callSet) take() (x *call) {
	if n := len(set.spare); n > 0 {
		x, set.spare = set.spare[n-1], set.spare[:n-1]
	} else {
		x = &call{set: set}
		x.timer.Init(set.loop, x.timerFired)
	}
	if len(set.active) == 0 && !set.closed {
		set.keepAlive.Start()
	}
	x.position, set.active = len(set.active), append(set.active, x)
	return x
}

func (set *callSet) giveBack(x *call) {
	last := len(set.active) - 1
	moved := set.active[last]
	set.active[x.position], moved.position = moved, x.position
	set.active[last], set.active = nil, set.active[:last]
	if last == 0 {
		set.keepAlive.Stop()
	}
	if len(set.spare) < maxSpareCalls {
		set.spare = append(set.spare, x)
	}
}

// schedule has advance run before the loop next waits.
func (x *call) schedule() {
	if set := x.set; !x.scheduled && !set.closed {
		x.scheduled, set.ready = true, append(set.ready, x)
		set.feed()
	}
}

func (set *callSet) feed() {
	if !set.runner.Pending() {
		set.fedIn = set.loop.Iterations()
		set.runner.Feed()
	}
}

// runReady leaves the calls that are scheduled meanwhile to its next run, so that the loop can poll. It does the
// same with those that a panic keeps it from.
func (set *callSet) runReady() {
	// Between two runs a server may have closed an idle connection, so what the poll has found goes first. Once is
	// enough: a loop with a budget or a small batch may never run it in the iteration in which it was fed.
	set.yielded = set.fedIn != set.loop.Iterations() && !set.yielded
	if set.yielded {
		set.feed()
		return
	}
	taken := 0
	defer func() {
		left := copy(set.ready, set.ready[taken:])
		clear(set.ready[left:])
		if set.ready = set.ready[:left]; left > 0 {
			set.feed()
		}
	}()
	for due := len(set.ready); taken < due; {
		x := set.ready[taken]
		taken, x.scheduled = taken+1, false
		x.advance(true)
	}
}

// close ends the calls that are left when the loop closes.
func (set *callSet) close() {
	set.closed = true
	defer func() {
		if len(set.active) > 0 { // a callback has panicked, and the loop will not call close again
			set.close()
		}
	}()
	for len(set.active) > 0 {
		x := set.active[0]
		x.handle().Cancel(eddy.ErrClosed)
		x.report()
	}
}
