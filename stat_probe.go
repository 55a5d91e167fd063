package eddy

import (
	"io/fs"
	"sync/atomic"
	"time"

	"example.com/eddy/internal/pathwatch"
)

// A lookout is what a loop's Stat watchers share.
type lookout struct {
	chores *choreQueue
	files  pathwatch.FileSystem
	lanes  pathwatch.Lanes
	hints  *pathwatch.Hints // nil if there are none to be had
	hinted IO
}

var lookouts = NewLocal(openLookout, (*lookout).close)

// openLookout does without hints if the system has none, or none to spare.
func openLookout(l *Loop) *lookout {
	o := &lookout{chores: choreQueues.Get(l), files: pathwatch.System}
	hints, err := o.files.OpenHints()
	if err != nil {
		return o
	}
	read := l.chore(hints.Read)
	o.hinted.Init(l, func(Events) { read() })
	o.hinted.forChores()
	if o.hinted.Start(hints.FD(), Read) != nil {
		hints.Close()
		return o
	}
	o.hints = hints
	return o
}

func (o *lookout) close() {
	if o.hints != nil {
		o.hinted.Stop()
		o.hints.Close()
	}
}

// A probe does the looking for a Stat, from one Start to the next Stop. At any time either its timer
// is running or one look is under way.
type probe struct {
	*lookout
	subject pathwatch.Subject
	stopped atomic.Bool

	// The rest belongs to the loop.
	owner    *Stat
	name     string
	interval time.Duration
	volume   pathwatch.Volume
	timer    Timer
	looking  bool
	again    bool // the look under way may have been too early for the latest hint
	outdated bool // or for the latest baseline
}

func newProbe(w *Stat, name, path string, interval time.Duration) *probe {
	p := &probe{lookout: lookouts.Get(w.loop), owner: w, name: name, interval: interval}
	p.subject.Path, p.subject.Hint = path, p.hint
	p.timer.Init(w.loop, w.loop.chore(func() { p.look(false) }))
	p.timer.forChores()
	return p
}

// baseline examines the path on the loop's goroutine.
func (p *probe) baseline() FileState {
	state := p.examine()
	p.volume = p.files.Locate(p.subject.Path)
	p.outdated = p.looking
	p.hint() // to ask for hints, and then to see what changed before they began
	return state
}

func (p *probe) examine() FileState {
	info, err := p.files.Lstat(p.subject.Path)
	state := FileState{Info: info, Err: err}
	if err == nil && info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0 { // the second is a junction on Windows
		state.Target, _ = p.files.Stat(p.subject.Path)
	}
	return state
}

func (p *probe) hint() {
	if p.looking {
		p.again = true
	} else {
		p.look(true)
	}
}

// look examines the path on its volume's lane. If the name may have passed to another file, it
// first renews the request for hints.
func (p *probe) look(renew bool) {
	p.timer.Stop()
	p.looking, p.again, p.outdated = true, false, false
	volume := p.volume
	p.lanes.Go(volume, func() {
		if p.stopped.Load() {
			return
		}
		if renew {
			volume = p.files.Locate(p.subject.Path)
			if p.hints != nil {
				p.hints.Watch(&p.subject)
			}
		}
		state := p.examine()
		p.chores.post(func() { p.looked(state, volume, renew) })
	})
}

func (p *probe) looked(state FileState, volume pathwatch.Volume, renewed bool) {
	if p.stopped.Load() {
		return
	}
	p.looking, p.volume = false, volume
	changed := !p.outdated && state.ModifiedSince(p.owner.current)
	if changed {
		p.owner.update(state)
	} else if !p.outdated {
		p.owner.current = state // for its access time
	}
	if p.again || changed && !renewed {
		p.look(true)
	} else {
		p.timer.Start(p.pause())
	}
}

func (p *probe) pause() time.Duration {
	switch {
	case p.interval != 0:
		return max(p.interval, shortestInterval)
	case p.volume.Remote:
		return remoteInterval
	}
	return localInterval
}

func (p *probe) stop() {
	p.stopped.Store(true)
	p.timer.Stop()
	if p.hints != nil {
		p.hints.Drop(&p.subject)
	}
}
