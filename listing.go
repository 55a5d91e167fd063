package eddy

import (
	"cmp"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
)

// A WatcherInfo describes one thing that a loop waits for. Its texts are for people to read.
type WatcherInfo struct {
	What       string // as in "timer due in 3s", "descriptor 7 for Read" or "hold"
	Func       string // the callback, or the caller of [Loop.Hold], as in "main.serve (main.go:31)"
	Pending    bool
	KeepsAlive bool // [Loop.Run] does not return while this lasts
}

// String returns the description as one line.
func (w WatcherInfo) String() string {
	line := w.What
	if w.Pending {
		line += ", pending"
	}
	if !w.KeepsAlive {
		line += ", not keeping the loop alive"
	}
	if w.Func != "" {
		line += ": " + w.Func
	}
	return line
}

// Watchers answers "why does my loop not exit?". It lists every watcher that is active or pending,
// every hold, and the posts that wait, with those that keep the loop alive first. Streams and the
// like appear as the watchers they use. From another goroutine, call it through [Remote.Call].
func (l *Loop) Watchers() []WatcherInfo {
	l.AssertOwner("Loop.Watchers")
	if l.closed {
		return nil
	}
	var list []WatcherInfo
	add := func(w *watcher, what string, self firer) {
		list = append(list, WatcherInfo{what, self.target().String(), w.Pending(), w.Pending() || w.state&excused == 0})
	}
	for fd, f := range l.files.watched() {
		for w := range f.watchers() {
			add(&w.watcher, fmt.Sprintf("descriptor %d for %v", fd, w.interest), w)
		}
	}
	for n := range l.timers.All() {
		if w := n.Owner; w.Active() {
			add(&w.watcher, w.describe(), w)
		}
	}
	for w, self := range l.roster.All() {
		add(w, self.describe(), self)
	}
	for e := range l.pending.all() {
		if !e.Active() && e.watcher != &l.posts.watcher {
			add(e.watcher, "inactive "+kindOf(e.self), e.self)
		}
	}
	for caller, n := range l.holds.byCaller {
		frame, _ := runtime.CallersFrames([]uintptr{caller}).Next()
		hold := WatcherInfo{What: "hold", Func: place(frame.Function, frame.File, frame.Line), KeepsAlive: true}
		list = append(list, slices.Repeat([]WatcherInfo{hold}, n)...)
	}
	if n := l.postsLeft(); n > 0 {
		list = append(list, WatcherInfo{What: fmt.Sprintf("posts (%d)", n), Pending: true, KeepsAlive: true})
	}
	slices.SortFunc(list, func(a, b WatcherInfo) int {
		switch {
		case a.KeepsAlive == b.KeepsAlive:
			return cmp.Or(cmp.Compare(a.What, b.What), cmp.Compare(a.Func, b.Func))
		case a.KeepsAlive:
			return -1
		}
		return 1
	})
	return list
}

func kindOf(w firer) string { return strings.ToLower(reflect.TypeOf(w).Elem().Name()) }

// A code is where a function begins, whatever its type. It is zero for none.
type code uintptr

// codeOf avoids Value.Pointer, which would make fn escape.
func codeOf[Func any](fn Func) code { return code(reflect.ValueOf(fn).UnsafePointer()) }

// String says which function it is.
func (c code) String() string {
	f := runtime.FuncForPC(uintptr(c))
	if f == nil {
		return ""
	}
	file, line := f.FileLine(uintptr(c))
	return place(f.Name(), file, line)
}

func place(function, file string, line int) string {
	function, isMethodValue := strings.CutSuffix(path.Base(function), "-fm")
	if isMethodValue { // the compiler's wrapper, which is in no file
		return function
	}
	return fmt.Sprintf("%s (%s:%d)", function, path.Base(file), line)
}
