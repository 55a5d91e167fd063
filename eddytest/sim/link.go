package sim

import (
	"cmp"
	"fmt"
	"time"
)

// A Link describes the network between two hosts. Each direction has all of it to itself.
type Link struct {
	// Latency is how long a packet takes one way. The default is 1 ms.
	Latency time.Duration

	// Jitter is the most that is added to that, at random. It reorders datagrams, but not the bytes of a
	// connection.
	Jitter time.Duration

	// Bandwidth is in bytes of payload per second. The default is no limit. A datagram that would have to
	// queue for over a second is dropped.
	Bandwidth int

	// Loss is the chance, from 0 to 1, that a packet is lost. TCP sends it again, and so is only delayed.
	Loss float64

	// Duplicate is the chance that a datagram arrives twice.
	Duplicate float64

	// Split is the chance that TCP takes only part of a write, and the chance that it delivers bytes in two
	// pieces. That of [Config.Link] also holds within a host.
	Split float64
}

// loopbackLatency is not zero, so that time passes while a host talks to itself.
const loopbackLatency = 10 * time.Microsecond

func (l Link) complete(name string) Link {
	isChance := func(p float64) bool { return p >= 0 && p <= 1 }
	if l.Latency < 0 || l.Jitter < 0 || l.Bandwidth < 0 || !isChance(l.Loss) || !isChance(l.Duplicate) || !isChance(l.Split) {
		misuse(name, "no field may be negative, and no chance above 1")
	}
	if max(l.Latency, l.Jitter) > 24*time.Hour {
		misuse(name, "Latency and Jitter must not be above a day")
	}
	l.Latency = cmp.Or(l.Latency, time.Millisecond)
	return l
}

// randomLink draws the fields of l that are zero.
func (r random) randomLink(l Link) Link {
	const ms = time.Millisecond
	return Link{
		Latency:   cmp.Or(l.Latency, oneOf(r, ms/20, ms/2, 5*ms, 40*ms)),
		Jitter:    cmp.Or(l.Jitter, oneOf(r, 0, ms/10, 2*ms, 20*ms)),
		Bandwidth: cmp.Or(l.Bandwidth, oneOf(r, 0, 0, 1<<20, 100<<20)),
		Loss:      cmp.Or(l.Loss, oneOf(r, 0, 0, 0.002, 0.02)),
		Duplicate: cmp.Or(l.Duplicate, oneOf(r, 0, 0.01, 0.1)),
		Split:     cmp.Or(l.Split, oneOf(r, 0, 0.05, 0.3, 0.6)),
	}
}

func (l Link) describe() string { return fmt.Sprintf("link %+v", l) }

// A path is one direction of a link.
type path struct {
	Link
	from, to  *Host
	cut       bool
	busyUntil int64 // when it will have sent all that is queued
}

func (h *Host) pathTo(to *Host) *path {
	p := h.paths[to]
	if p == nil {
		p = &path{Link: h.sim.config.Link, from: h, to: to}
		if to == h {
			p.Link = Link{Latency: loopbackLatency, Split: p.Split}
		}
		h.paths[to] = p
	}
	return p
}

func (p *path) reverse() *path { return p.to.pathTo(p.from) }

// isDown reports whether nothing can set out on p, which is nil for an address that no host has.
func (p *path) isDown() bool { return p == nil || p.cut || p.Loss == 1 }

// delivers reports whether a packet that has come to the end of p is received.
func (p *path) delivers() bool { return !p.cut && !p.to.process.crashed }

// send returns when a packet that is sent now arrives.
func (p *path) send(size int) int64 {
	s := p.from.sim
	delay := p.Latency
	if p.Bandwidth > 0 {
		p.busyUntil = max(p.busyUntil, s.now) + int64(size)*int64(time.Second)/int64(p.Bandwidth)
		delay += time.Duration(p.busyUntil - s.now)
	}
	if p.Jitter > 0 {
		delay += time.Duration(s.source.Int64N(int64(p.Jitter) + 1))
	}
	return s.after(delay)
}

func (p *path) setCut(cut bool) {
	p.cut = cut
	p.alertConnections()
}

// alertConnections starts the timers of the connections over p, if that is down.
func (p *path) alertConnections() {
	if !p.isDown() {
		return
	}
	for _, p := range [...]*path{p, p.reverse()} {
		for _, c := range p.from.process.connections {
			if c.path == p {
				c.startTimer()
			}
		}
	}
}

// between returns the path from a to b.
func (s *Sim) between(call string, a, b *Host) *path {
	if a == nil || b == nil || a == b || a.sim != s || b.sim != s {
		misuse(call, "it takes two different hosts of this simulation")
	}
	return a.pathTo(b)
}

// SetLink replaces the link between a and b, for the packets that are sent from now on.
func (s *Sim) SetLink(a, b *Host, link Link) {
	p := s.between("Sim.SetLink", a, b)
	p.Link = link.complete("Sim.SetLink")
	p.reverse().Link = p.Link
	s.Logf("%s and %s have %s", a, b, p.describe())
	p.alertConnections()
}

// Partition drops every packet between a and b until [Sim.Heal]. TCP keeps trying, at growing intervals, so
// a connection outlives a partition that is shorter than its timeouts.
func (s *Sim) Partition(a, b *Host) {
	p := s.between("Sim.Partition", a, b)
	s.Logf("partition between %s and %s", a, b)
	p.setCut(true)
	p.reverse().setCut(true)
}

// PartitionOneWay is like [Sim.Partition], but drops only the packets from one host to the other.
func (s *Sim) PartitionOneWay(from, to *Host) {
	p := s.between("Sim.PartitionOneWay", from, to)
	s.Logf("partition from %s to %s", from, to)
	p.setCut(true)
}

// Heal ends any partition between a and b.
func (s *Sim) Heal(a, b *Host) {
	p := s.between("Sim.Heal", a, b)
	s.Logf("partition between %s and %s heals", a, b)
	p.setCut(false)
	p.reverse().setCut(false)
}
