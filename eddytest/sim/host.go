package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/poller"
)

// HostConfig holds a host's settings. The zero value is the right one for most tests.
type HostConfig struct {
	// Loop is the configuration of its loops. Debug is always set, and the backend is always "sim".
	Loop eddy.Config

	// Addrs are its addresses besides loopback, in the order in which a lookup gives them. By default it has
	// the next free one from 10.0.0.1.
	Addrs []netip.Addr

	// SocketBuffer is how many bytes a stream socket holds for sending, and as many again for receiving.
	// The default is 128 KiB.
	SocketBuffer int
}

// A Host is a machine that runs one program.
type Host struct {
	sim     *Sim
	name    string
	config  HostConfig
	program func(*process) error // may be nil
	process *process             // since the latest start

	// These survive a crash.
	paths          map[*Host]*path
	wallOffset     time.Duration
	maxDescriptors int
	silent         map[uint16]bool
	nextPort       uint16
}

// AddHost adds a host that others can reach by name, and starts its program: it makes a loop, calls start with
// that, and from then on runs the loop whenever the simulation runs. If the loop is stopped it is closed. An error
// from start, or a panic, fails the test.
//
// Start is called again for each [Host.Restart], so it should make all that a crash would lose. It may also run
// the loop itself. With a nil start the host has no program.
func (s *Sim) AddHost(name string, config HostConfig, start func(*eddy.Loop) error) *Host {
	s.t.Helper()
	if start == nil {
		return s.addHost(name, config, nil)
	}
	return s.addHost(name, config, func(p *process) error {
		loop, err := p.newLoop()
		if err != nil {
			return err
		}
		if err = start(loop); err == nil {
			err = loop.RunForever(context.Background())
		}
		return p.closeAfter(err, loop)
	})
}

// AddGroupHost is like [Sim.AddHost], for a program on a group of n loops.
func (s *Sim) AddGroupHost(name string, n int, config HostConfig, start func(*eddy.Group) error) *Host {
	s.t.Helper()
	if n < 1 || start == nil {
		misuse("Sim.AddGroupHost", "there must be at least one loop, and a function")
	}
	return s.addHost(name, config, func(p *process) error {
		group, err := eddy.NewGroup(n, p.host.config.Loop)
		if err != nil {
			return err
		}
		for _, loop := range group.Loops() {
			err = cmp.Or(err, p.attach(loop))
		}
		if err == nil {
			err = start(group)
		}
		if err == nil && !env.IsClosed(group.Done()) { // or start has run it to its end
			err = group.Run(context.Background())
		}
		return p.closeAfter(err, group)
	})
}

// closeAfter closes a program's loop or group, which has ended with err.
func (p *process) closeAfter(err error, loops io.Closer) error {
	if p.crashed { // by a call of its own
		p.sim.wait(nil, poller.Never)
	}
	if err == eddy.ErrStopped || err == eddy.ErrBreak || err == eddy.ErrClosed { //nolint:errorlint // as a run returns them
		err = nil
	}
	return errors.Join(err, loops.Close())
}

func (s *Sim) addHost(name string, config HostConfig, program func(*process) error) *Host {
	s.t.Helper()
	key := canonicalName(name)
	if _, err := netip.ParseAddr(name); err == nil || key == "" || key == "localhost" || strings.ContainsAny(key, ":[]/ \t\r\n") {
		misuse("Sim.AddHost", fmt.Sprintf("%q cannot be a host's name", name))
	}
	if s.byName[key] != nil {
		misuse("Sim.AddHost", fmt.Sprintf("there is a host %q already", name))
	}
	h := &Host{
		sim: s, name: name, config: s.completeHost(config), program: program,
		paths: make(map[*Host]*path), silent: make(map[uint16]bool), nextPort: firstEphemeralPort,
	}
	for _, ip := range h.config.Addrs {
		if s.byAddr[ip] != nil || !ip.IsGlobalUnicast() || ip.Is4In6() || ip.Zone() != "" {
			misuse("HostConfig.Addrs", fmt.Sprintf("%v is taken, or is no plain unicast address", ip))
		}
		s.byAddr[ip] = h
	}
	s.hosts, s.byName[key] = append(s.hosts, h), h
	h.boot()
	return h
}

func (s *Sim) completeHost(c HostConfig) HostConfig {
	if c.SocketBuffer < 0 {
		misuse("HostConfig.SocketBuffer", "it must not be negative")
	}
	if c.SocketBuffer == 0 && s.config.RandomNetwork {
		c.SocketBuffer = oneOf(s.random, 4<<10, 32<<10, 128<<10, 1<<20)
	}
	c.SocketBuffer, c.Addrs = cmp.Or(c.SocketBuffer, 128<<10), slices.Clone(c.Addrs)
	c.Loop.Debug, c.Loop.Backend, c.Loop.Exclude, c.Loop.Require = true, "", nil, 0
	for ip := netip.AddrFrom4([4]byte{10, 0, 0, 1}); len(c.Addrs) == 0; ip = ip.Next() {
		if s.byAddr[ip] == nil {
			c.Addrs = []netip.Addr{ip}
		}
	}
	return c
}

// boot runs the program until it first waits.
func (h *Host) boot() {
	s := h.sim
	s.t.Helper()
	p := newProcess(h)
	h.process = p
	h.logf("starts as %v", h.config.Addrs)
	if h.program == nil {
		return
	}
	p.main = p.newTask(func() {
		err := h.program(p)
		if panicked, ok := errors.AsType[*eddy.PanicError](err); ok {
			s.failf("host %s: %v\n\n%s", h, err, panicked.Stack)
		} else if err != nil {
			s.failf("host %s: %v", h, err)
		}
		p.exited = true
		h.logf("has stopped its loops")
	})
	s.resume(p.main)
	if s.failure != "" && s.current == &s.test {
		s.t.Fatal(s.explain())
	}
}

// String returns the host's name.
func (h *Host) String() string { return h.name }

// Addr returns the host's first address.
func (h *Host) Addr() netip.Addr { return h.config.Addrs[0] }

// NewLoop returns one more loop on the host, which the test runs itself. While that loop waits, the rest of the
// simulation runs. It is closed when the test ends.
func (h *Host) NewLoop() *eddy.Loop {
	t := h.sim.t
	t.Helper()
	if h.process.crashed {
		misuse("Host.NewLoop", "the host has crashed")
	}
	loop, err := h.process.newLoop()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := loop.Close(); err != nil {
			t.Error(err)
		}
	})
	return loop
}

// Crash cuts the host's power. No more of its callbacks run, not even Closed, and it sends and answers
// nothing until [Host.Restart]. Crashing again does nothing.
func (h *Host) Crash() {
	if !h.process.crashed {
		h.logf("crashes")
		h.process.crash()
	}
}

// Restart crashes the host unless it is down, and starts its program afresh. The host then answers the
// connections that it had before with resets.
func (h *Host) Restart() {
	h.sim.t.Helper()
	h.Crash()
	h.boot()
}

// Freeze suspends the host's program for d from now, as a long pause or SIGSTOP would. Its clocks go on, and its
// kernel still completes connections and takes data while it has room.
func (h *Host) Freeze(d time.Duration) {
	if d < 0 {
		misuse("Host.Freeze", "the duration must not be negative")
	}
	h.logf("freezes for %v", d)
	h.process.frozenUntil = h.sim.after(d)
	h.process.wakeLoops()
}

// StepWall sets the host's wall clock forward or back by d. All wall clocks start at midnight UTC on 1 January 2000.
func (h *Host) StepWall(d time.Duration) {
	h.logf("steps its wall clock by %v", d)
	h.wallOffset += d
	h.process.wakeLoops()
}

// SetMaxDescriptors makes opening a socket fail with EMFILE while the host has n or more. Zero, the default, is
// no limit.
func (h *Host) SetMaxDescriptors(n int) {
	if n < 0 {
		misuse("Host.SetMaxDescriptors", "the number must not be negative")
	}
	h.logf("sets its limit on descriptors to %d", n)
	h.maxDescriptors = n
}

// SetSilent with true makes the host drop new connections and datagrams for a port without an answer, as a
// firewall would. Otherwise a port on which nothing listens refuses them.
func (h *Host) SetSilent(port uint16, silent bool) {
	h.logf("port %d is silent: %v", port, silent)
	h.silent[port] = silent
}
