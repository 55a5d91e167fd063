package eddy

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"example.com/eddy/internal/env"
	"example.com/eddy/internal/poller"
)

// Features is a set of capabilities that not every backend has.
type Features uint8

// The features.
const (
	EdgeTriggering = Features(poller.EdgeTriggering) // an [IO] may ask for [Edge]
	EarlyClose     = Features(poller.EarlyClose)     // an [IO] may ask for [PeerClosed]
	ConstantTime   = Features(poller.ConstantTime)   // idle descriptors add nothing to a poll's cost
	Embeddable     = Features(poller.Embeddable)     // another loop can wait for this one
	HangUpAlone    = Features(poller.HangUpAlone)    // an [IO] may ask for [HangUp]
)

// String returns the names of the features, as in "EarlyClose|Embeddable".
func (f Features) String() string {
	return bitNames(uint8(f), "EdgeTriggering", "EarlyClose", "ConstantTime", "Embeddable", "HangUpAlone")
}

func bitNames(bits uint8, all ...string) string {
	var names []string
	for bit, name := range all {
		if bits&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	if names == nil {
		return "none"
	}
	return strings.Join(names, "|")
}

// A Backend is a kernel interface that a loop can wait on.
type Backend struct {
	Name     string // "epoll", "kqueue", "port", "iocp", "poll" or "select"; for "synctest" see [New]; "sim" in a simulation
	Features Features
}

// Backends lists this system's backends, best first. Any goroutine may call it.
func Backends() []Backend {
	var list []Backend
	for _, d := range poller.Drivers {
		list = append(list, Backend{d.Name, Features(d.Features)})
	}
	return list
}

// Backend returns the backend that the loop uses. Any goroutine may call it.
func (l *Loop) Backend() Backend { return Backend{l.driver.Name, Features(l.driver.Features)} }

func init() {
	env.Attach = func(loop io.Closer, e *env.Env) error { return loop.(*Loop).setEnv(e) }
	env.Of = func(loop io.Closer) *env.Env { return &loop.(*Loop).env }
	env.AfterRun = func(loop io.Closer, fn func()) { loop.(*Loop).afterRun = append(loop.(*Loop).afterRun, fn) }
}

// setEnv gives an unused loop its environment, and a backend from that.
func (l *Loop) setEnv(e *env.Env) (err error) {
	l.driver, err = l.config.chooseDriver()
	if err != nil {
		return err
	}
	l.env = e.Complete()
	if l.env.Poller != nil {
		l.driver = l.env.Poller(l.driver)
	}
	l.now = l.Clock()
	if err := l.renewBackend(); err != nil {
		return err
	}
	if l.sleepPoller != nil {
		_, l.sleepPoller = l.sleepPoller.Close(), nil
	}
	if l.config.CollectIO > 0 && l.env.Clock == nil {
		if l.sleepPoller, err = l.driver.Open(); err != nil {
			return errors.Join(err, l.backend.Close())
		}
	}
	return nil
}

func (c Config) chooseDriver() (poller.Driver, error) {
	source, name := "Config.Backend", strings.TrimSpace(c.Backend)
	if name == "" {
		source, name = "EDDY_BACKEND", strings.TrimSpace(os.Getenv("EDDY_BACKEND"))
	}
	named := slices.IndexFunc(poller.Drivers, func(d poller.Driver) bool { return strings.EqualFold(d.Name, name) })
	best := slices.IndexFunc(poller.Drivers, c.allows)
	switch {
	case name != "" && named < 0:
		return poller.Driver{}, noBackend(fmt.Sprintf("no backend %q for %s", name, source))
	case name != "" && c.allows(poller.Drivers[named]):
		return poller.Drivers[named], nil
	case best < 0 || source == "Config.Backend":
		return poller.Driver{}, noBackend("no backend meets Config.Backend, Exclude and Require")
	}
	return poller.Drivers[best], nil
}

func (c Config) allows(d poller.Driver) bool {
	return c.Require&^Features(d.Features) == 0 &&
		!slices.ContainsFunc(c.Exclude, func(name string) bool { return strings.EqualFold(d.Name, strings.TrimSpace(name)) })
}

func noBackend(problem string) error {
	var have []string
	for _, b := range Backends() {
		have = append(have, fmt.Sprintf("%s (features: %v)", b.Name, b.Features))
	}
	return fmt.Errorf("%s; this system has %s: %w", problem, strings.Join(have, ", "), errors.ErrUnsupported)
}

// Reinit moves the loop, and those embedded in it, to a new poller and wake-up channel. It does not
// modify the old poller, which another process may share. Watchers, timers, queued callbacks, posts and
// sends all carry over; a watcher with [Edge] may see its last edge again. A loop that cannot get a new
// poller keeps its old one, and returns the error.
//
// This is what C programs do after a fork. A Go program cannot continue after a bare fork, so the loop
// never checks for one, and starting a child with os/exec needs no Reinit.
func (l *Loop) Reinit() error {
	l.AssertOwner("Loop.Reinit")
	if l.closed {
		return ErrClosed
	}
	err := l.renewBackend()
	if err != nil {
		return fmt.Errorf("eddy: reinitialise loop: %w", err)
	}
	l.hooks.forksDue++
	for w := range l.embeds() {
		err = errors.Join(err, w.inner.Reinit())
	}
	return err
}

// renewBackend moves to a new kernel poller, without modifying the old one.
func (l *Loop) renewBackend() error {
	fresh, err := l.driver.Open()
	if err != nil {
		return err
	}
	if l.embedder != nil {
		l.embedder.io.Stop() // armEmbeds restarts it on the new descriptor
	}
	l.remote.mu.Lock()
	old := l.backend
	l.backend = fresh
	l.remote.mu.Unlock()
	for fd, f := range l.fds.watched() {
		f.registered = 0
		l.fds.markChanged(fd)
	}
	if old == nil {
		return nil
	}
	return old.Close()
}
