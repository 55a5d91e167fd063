package eddy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"
	"time"

	"example.com/eddy/internal/pathwatch"
)

// A FileState is what [os.Lstat] said of a path: exactly one of Info and Err is set.
type FileState struct {
	Info fs.FileInfo
	Err  error // matches [fs.ErrNotExist] if nothing has that name

	// Target is what [os.Stat] said, if the path is a symbolic link. It is nil for any other path,
	// and for a link that leads to nothing that can be examined.
	Target fs.FileInfo
}

// ModifiedSince reports whether s differs from earlier, in the path itself or in its target. The
// time of last access, which a mere read can move, does not count.
func (s FileState) ModifiedSince(earlier FileState) bool {
	if s.Info == nil && earlier.Info == nil {
		return !errors.Is(s.Err, cmp.Or(errors.Unwrap(earlier.Err), earlier.Err))
	}
	return !sameAttributes(s.Info, earlier.Info) || !sameAttributes(s.Target, earlier.Target)
}

func sameAttributes(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return pathwatch.Same(a, b)
}

// A Stat calls back when the attributes of a path change: its device, inode, mode, link count,
// owner, group, device type, size, or its times other than that of last access. Appearing,
// disappearing and becoming impossible to examine are changes too. It watches the name and not the
// file, so it carries on after an editor has replaced that. If the path is a symbolic link, both
// the link and what it leads to are compared.
//
// The callback gets the previous and the current state, which differ. Changes between two looks
// merge. A rewrite that keeps the size goes unseen if it falls into the same tick of the file
// system's clock as the write before.
//
// The path is polled. On Linux, inotify also prompts a look as soon as a local program changes the
// file, its directory or a link on the way to it; a rename further up waits for the poll. Looks
// happen on another goroutine, one for each file system, so a slow one holds up neither the loop nor
// the others. Only Start and Refresh wait for the file system.
type Stat struct {
	watcher
	callback          func(previous, current FileState)
	previous, current FileState
	probe             *probe // while active
}

// How often a [Stat] polls.
const (
	localInterval    = 5 * time.Second
	remoteInterval   = 30 * time.Second
	shortestInterval = 100 * time.Millisecond
)

// statFed marks a queued callback that is to run whether or not anything has changed.
const statFed Events = 1

// Init binds the watcher, which must be stopped, to a loop and a callback.
func (w *Stat) Init(l *Loop, callback func(previous, current FileState)) {
	w.init("Stat.Init", l, callback != nil)
	w.callback = callback
}

// Start examines path, and watches for changes from that state. If the watcher is active on path it
// does nothing. A relative path keeps its meaning when the working directory changes.
//
// The interval is the pause between polls, and is at least 100 ms. Zero means 5 s, or 30 s on a
// network file system.
//
// Start fails if path is empty or holds a NUL. One that is missing or cannot be examined is watched
// like any other, and [Stat.State] says what is wrong with it.
func (w *Stat) Start(path string, interval time.Duration) error {
	if err := w.usable("Stat.Start"); err != nil {
		return err
	}
	if w.Active() {
		if path != w.probe.name {
			misuse("Stat.Start", "the watcher is active on another path")
		}
		return nil
	}
	anchored, err := pathwatch.Anchor(path)
	if path == "" || strings.ContainsRune(path, 0) {
		err = fmt.Errorf("a path must not be empty or hold a NUL: %w", fs.ErrInvalid)
	}
	if err != nil {
		return fmt.Errorf("eddy: watch path %q: %w", path, err)
	}
	w.probe = newProbe(w, path, anchored, interval)
	w.rebase()
	w.enlist(w)
	return nil
}

// State returns the result of the latest look.
func (w *Stat) State() FileState {
	w.assertOwner("Stat.State")
	return w.current
}

// Refresh examines the path now, and watches for changes from that state. What changed before is
// not reported, so a program can call it after a write of its own. The watcher must be active.
func (w *Stat) Refresh() {
	w.assertOwner("Stat.Refresh")
	if !w.Active() {
		misuse("Stat.Refresh", "the watcher must be active")
	}
	w.rebase()
}

// Stop makes the watcher inactive and cancels a queued callback.
func (w *Stat) Stop() {
	if w.delist("Stat.Stop") {
		w.probe.stop()
		w.probe = nil
	}
}

// Feed queues the callback. Unless a change joins it, both states will be the latest one.
func (w *Stat) Feed() {
	if !w.Pending() {
		w.previous = w.current
	}
	w.feed("Stat.Feed", w, statFed)
}

func (w *Stat) rebase() {
	w.current = w.probe.baseline()
	w.previous = w.current
	w.dropIfUnchanged()
}

// update takes a state that differs from the current one.
func (w *Stat) update(state FileState) {
	if !w.Pending() {
		w.previous = w.current
	}
	w.current = state
	w.queue(w, 0)
	w.dropIfUnchanged()
}

func (w *Stat) dropIfUnchanged() {
	if w.events&statFed == 0 && !w.current.ModifiedSince(w.previous) {
		w.cancel()
	}
}

func (w *Stat) fire(Events)      { w.callback(w.previous, w.current) }
func (w *Stat) target() code     { return codeOf(w.callback) }
func (w *Stat) describe() string { return "path " + w.probe.name }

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
