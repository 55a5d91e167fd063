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

// A FileState is the result of [os.Lstat] for a path: exactly one of Info and Err is set.
type FileState struct {
	Info fs.FileInfo
	Err  error // matches [fs.ErrNotExist] if nothing has that name

	// Target is the result of [os.Stat], if the path is a symbolic link. It is nil for any other path,
	// and for a link whose target cannot be examined.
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
// The callback gets the previous and the current state, which differ. Changes between two checks
// merge. A rewrite that keeps the size goes unseen if it falls into the same tick of the file
// system's clock as the write before.
//
// The path is polled. On Linux, inotify also triggers a check as soon as a local program changes the
// file, its directory or a link on the way to it; a rename of a higher directory is found by the next
// poll. Checks run on other goroutines, one for each file system, so a slow one blocks neither the loop
// nor the others. Only Start and Refresh wait for the file system.
type Stat struct {
	watcher
	callback          func(previous, current FileState)
	previous, current FileState
	poller            *statPoller // while active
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
		if path != w.poller.name {
			misuse("Stat.Start", "the watcher is active on another path")
		}
		return nil
	}
	anchored, err := pathwatch.Abs(path)
	if path == "" || strings.ContainsRune(path, 0) {
		err = fmt.Errorf("a path must not be empty or hold a NUL: %w", fs.ErrInvalid)
	}
	if err := cmp.Or(err, w.loop.env.RequireReal("a change to a file")); err != nil {
		return fmt.Errorf("eddy: watch path %q: %w", path, err)
	}
	w.poller = newStatPoller(w, path, anchored, interval)
	w.resetBaseline()
	w.activate(w)
	return nil
}

// State returns the result of the latest check.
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
	w.resetBaseline()
}

// Stop makes the watcher inactive and cancels a queued callback.
func (w *Stat) Stop() {
	if w.deactivate("Stat.Stop") {
		w.poller.stop()
		w.poller = nil
	}
}

// Feed queues the callback. Unless the path changes before it runs, both states will be the latest one.
func (w *Stat) Feed() {
	if !w.Pending() {
		w.previous = w.current
	}
	w.feed("Stat.Feed", w, statFed)
}

func (w *Stat) resetBaseline() {
	w.current = w.poller.baseline()
	w.previous = w.current
	w.dropIfUnchanged()
}

// update records a state that differs from the current one.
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

func (w *Stat) fire(Events)        { w.callback(w.previous, w.current) }
func (w *Stat) callbackPC() funcPC { return pcOf(w.callback) }
func (w *Stat) describe() string   { return "path " + w.poller.name }

// statShared is the state that a loop's Stat watchers share.
type statShared struct {
	tasks   *taskQueue
	files   pathwatch.FileSystem
	workers pathwatch.VolumeQueues
	hints   *pathwatch.Hints // inotify; nil if it is not available
	hintIO  IO
}

var statLocal = NewLocal(openStatShared, (*statShared).close)

// openStatShared leaves hints nil if the system lacks inotify, or has reached its limit.
func openStatShared(l *Loop) *statShared {
	s := &statShared{tasks: taskQueues.Get(l), files: pathwatch.System}
	hints, err := s.files.OpenHints()
	if err != nil {
		return s
	}
	read := l.internalTask(hints.Read)
	s.hintIO.Init(l, func(Events) { read() })
	s.hintIO.makeInternal()
	if err := s.hintIO.Start(hints.FD(), Read); err != nil {
		hints.Close()
		return s
	}
	s.hints = hints
	return s
}

func (s *statShared) close() {
	if s.hints != nil {
		s.hintIO.Stop()
		s.hints.Close()
	}
}

// A statPoller checks the path of a Stat, from one Start to the next Stop. At any time either its timer
// is running or one check is in progress.
type statPoller struct {
	*statShared
	subject pathwatch.Target
	stopped atomic.Bool

	// The rest belongs to the loop.
	owner    *Stat
	name     string
	interval time.Duration
	volume   pathwatch.Volume
	timer    Timer
	checking bool
	again    bool // the check in progress may predate the latest hint
	outdated bool // the check in progress may predate the latest baseline
}

func newStatPoller(w *Stat, name, path string, interval time.Duration) *statPoller {
	p := &statPoller{statShared: statLocal.Get(w.loop), owner: w, name: name, interval: interval}
	p.subject.Path, p.subject.Hint = path, p.hint
	p.timer.Init(w.loop, w.loop.internalTask(func() { p.startCheck(false) }))
	p.timer.makeInternal()
	return p
}

// baseline examines the path on the loop's goroutine.
func (p *statPoller) baseline() FileState {
	state := p.examine()
	p.volume = p.files.Locate(p.subject.Path)
	p.outdated = p.checking
	p.hint() // subscribes to hints, and then finds what changed before that
	return state
}

func (p *statPoller) examine() FileState {
	info, err := p.files.Lstat(p.subject.Path)
	state := FileState{Info: info, Err: err}
	if err == nil && info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0 { // the second is a junction on Windows
		state.Target, _ = p.files.Stat(p.subject.Path)
	}
	return state
}

func (p *statPoller) hint() {
	if p.checking {
		p.again = true
	} else {
		p.startCheck(true)
	}
}

// startCheck examines the path on its volume's goroutine. Set renew if the name may now refer to another
// file: it then subscribes to hints again first.
func (p *statPoller) startCheck(renew bool) {
	p.timer.Stop()
	p.checking, p.again, p.outdated = true, false, false
	volume := p.volume
	p.workers.Go(volume, func() {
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
		p.tasks.post(func() { p.finishCheck(state, volume, renew) })
	})
}

func (p *statPoller) finishCheck(state FileState, volume pathwatch.Volume, renewed bool) {
	if p.stopped.Load() {
		return
	}
	p.checking, p.volume = false, volume
	changed := !p.outdated && state.ModifiedSince(p.owner.current)
	if changed {
		p.owner.update(state)
	} else if !p.outdated {
		p.owner.current = state // for its access time
	}
	if p.again || changed && !renewed {
		p.startCheck(true)
	} else {
		p.timer.Start(p.nextInterval())
	}
}

func (p *statPoller) nextInterval() time.Duration {
	switch {
	case p.interval != 0:
		return max(p.interval, shortestInterval)
	case p.volume.Remote:
		return remoteInterval
	}
	return localInterval
}

func (p *statPoller) stop() {
	p.stopped.Store(true)
	p.timer.Stop()
	if p.hints != nil {
		p.hints.Drop(&p.subject)
	}
}
