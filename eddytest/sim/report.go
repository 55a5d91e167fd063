package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/eddy"
)

// explain says why the scheduler has given up.
func (s *Sim) explain() string {
	switch {
	case s.intruded.Load():
		return "sim: a goroutine that the simulation does not run has used one of its loops; " +
			"start such work with eddy.Submit, and time it with the loop's timers"
	case s.failure != "":
		return "sim: " + s.failure
	case s.steps >= maxSteps:
		return "sim: time cannot pass, because the hosts are never idle\n" + s.describeHosts()
	}
	return "sim: deadlock: nothing can happen any more\n" + s.describeHosts()
}

// describeHosts lists what each host waits for.
func (s *Sim) describeHosts() string {
	var lines []string
	for _, h := range s.hosts {
		switch p := h.process; {
		case p.crashed:
			lines = append(lines, h.name+" has crashed")
		case p.exited:
			lines = append(lines, h.name+" has stopped its loops")
		case p.frozenUntil > s.now:
			lines = append(lines, fmt.Sprintf("%s is frozen for another %v", h, time.Duration(p.frozenUntil-s.now)))
		default:
			if waits := p.waits(); len(waits) > 0 {
				lines = append(lines, h.name+" waits for:\n"+indent(waits))
			} else {
				lines = append(lines, h.name+" waits for nothing")
			}
		}
	}
	return strings.Join(lines, "\n")
}

func (p *process) waits() (lines []string) {
	for _, loop := range p.loops {
		for _, w := range p.watchers(loop) {
			var fd int
			if _, err := fmt.Sscanf(w.What, "descriptor %d", &fd); err == nil && p.file(fd) != nil {
				// The callback is the library's, and so says less than the socket does.
				lines = append(lines, strings.Replace(w.What, fmt.Sprint("descriptor ", fd), p.file(fd).String(), 1))
			} else if w.KeepsAlive {
				lines = append(lines, w.String())
			}
		}
	}
	return append(lines, p.blockedWork()...)
}

// watchers asks on the goroutine that is running the loop, as its check of ownership demands.
func (p *process) watchers(loop *eddy.Loop) (list []eddy.WatcherInfo) {
	ask := func() {
		if list == nil && loop.IsOwner() {
			list = loop.Watchers()
		}
	}
	ask()
	for t := range p.tasks.All() {
		if t.yield != nil && !t.running {
			parked := t.parked
			t.inspect = ask
			p.sim.resume(t)
			t.inspect, t.parked = nil, parked
		}
	}
	return list
}

// blockedWork has a line for each job or handshake that waits for a loop.
func (p *process) blockedWork() (lines []string) {
	for t := range p.tasks.All() {
		if t.ready != nil && t != p.main {
			lines = append(lines, "a goroutine that waits for a loop")
		}
	}
	return lines
}

// leaks lists what a process still has although its loops have closed.
func (p *process) leaks() string {
	if _, running := p.tasks.Get(p.main); running || p.crashed {
		return ""
	}
	lines := p.blockedWork()
	for _, f := range p.files {
		if f != nil {
			lines = append(lines, f.String())
		}
	}
	return indent(lines)
}

// indent also cuts a long list short.
func indent(lines []string) string {
	const most = 20
	if len(lines) > most {
		lines = append(slices.Clip(lines[:most]), fmt.Sprintf("and %d more", len(lines)-most))
	}
	if len(lines) == 0 {
		return ""
	}
	return "    " + strings.Join(lines, "\n    ")
}
