package eddy_test

import (
	"cmp"
	"slices"
	"time"

	"example.com/eddy"
)

// A model is the loop's rules, written with plain lists.
type model struct {
	config eddy.Config
	now    time.Duration
	active []*modelWatcher // in the order they were started, reset or repeated
	queue  []*modelWatcher
	sends  []*modelWatcher
}

// A modelWatcher is a watcher of the model.
type modelWatcher struct {
	m                *model
	kind             kind
	callback         func()
	priority         eddy.Priority
	unref, fed, sent bool
	deadline, repeat time.Duration
}

func without(list []*modelWatcher, w *modelWatcher) []*modelWatcher {
	return slices.DeleteFunc(list, func(other *modelWatcher) bool { return other == w })
}

func (w *modelWatcher) Active() bool                { return slices.Contains(w.m.active, w) }
func (w *modelWatcher) Pending() bool               { return slices.Contains(w.m.queue, w) }
func (w *modelWatcher) SetPriority(p eddy.Priority) { w.priority = p }
func (w *modelWatcher) SetKeepLoopAlive(keep bool)  { w.unref = !keep }
func (w *modelWatcher) Feed()                       { w.enqueue(true) }

func (w *modelWatcher) enqueue(fed bool) {
	if !w.Pending() {
		w.fed, w.m.queue = fed, append(w.m.queue, w)
	}
}

func (w *modelWatcher) Clear() bool {
	was := w.Pending()
	w.m.queue = without(w.m.queue, w)
	return was
}

func (w *modelWatcher) Stop() {
	w.Clear()
	w.sent, w.m.active = false, without(w.m.active, w)
}

func (w *modelWatcher) start(delay time.Duration) {
	if !w.Active() {
		w.deadline, w.m.active = w.m.now+delay, append(w.m.active, w)
	}
}

func (w *modelWatcher) trigger(delay, repeat time.Duration) {
	switch {
	case w.kind == timerKind:
		w.Stop()
		w.repeat = repeat
		w.start(delay)
	case w.kind == asyncKind && w.Active():
		w.sent, w.m.sends = true, append(w.m.sends, w)
	}
}

func modelScript(config eddy.Config) *script {
	m := &model{config: config}
	s := &script{
		elapsed: func() time.Duration { return m.now },
		advance: func(d time.Duration) { m.now += d },
		iterate: m.iterate,
		wait:    m.runOnce,
	}
	for i, k := range kinds {
		s.puppets = append(s.puppets, &modelWatcher{m: m, kind: k, callback: func() { s.callback(i) }})
	}
	return s
}

func urgentFirst(a, b *modelWatcher) int   { return cmp.Compare(b.priority, a.priority) }
func earliestFirst(a, b *modelWatcher) int { return cmp.Compare(a.deadline, b.deadline) }

func (m *model) sorted(k kind, order func(a, b *modelWatcher) int) []*modelWatcher {
	list := slices.DeleteFunc(slices.Clone(m.active), func(w *modelWatcher) bool { return w.kind != k })
	slices.SortStableFunc(list, order)
	return list
}

func (m *model) runOnce() {
	if len(m.queue) == 0 {
		if !slices.ContainsFunc(m.active, func(w *modelWatcher) bool { return !w.unref }) {
			return
		}
		if !slices.ContainsFunc(m.active, func(w *modelWatcher) bool { return w.sent || w.kind == idleKind }) {
			m.now = max(m.now, m.sorted(timerKind, earliestFirst)[0].deadline)
		}
	}
	m.iterate()
}

func (m *model) iterate() {
	m.runHooks(prepareKind)
	for _, w := range m.sorted(timerKind, earliestFirst) {
		if w.deadline > m.now {
			break
		}
		w.enqueue(false)
		m.active = without(m.active, w)
		if next := w.deadline + w.repeat; next > m.now {
			w.start(next - m.now)
		} else if w.repeat > 0 {
			w.start(w.repeat)
		}
	}
	for _, w := range m.sends {
		if w.sent {
			w.sent = false
			w.enqueue(false)
		}
	}
	m.sends = nil
	idlers := m.sorted(idleKind, urgentFirst)
	if len(idlers) > 0 && !slices.ContainsFunc(m.queue, func(w *modelWatcher) bool { return w.priority >= idlers[0].priority }) {
		for _, w := range idlers {
			if w.priority == idlers[0].priority {
				w.enqueue(false)
			}
		}
	}
	m.runHooks(checkKind)
	m.dispatch()
}

func (m *model) runHooks(k kind) {
	turn := m.sorted(k, urgentFirst)
	for _, w := range turn {
		w.Clear()
		w.enqueue(false)
	}
	for _, w := range turn {
		if w.Pending() && !w.fed { // not cancelled since
			w.Clear()
			w.callback()
		}
	}
}

func (m *model) dispatch() {
	budget, spent := m.config.Budget, 0
	fed, closed := map[eddy.Priority]int{}, map[eddy.Priority]bool{}
	for {
		ready := slices.DeleteFunc(slices.Clone(m.queue), func(w *modelWatcher) bool {
			return closed[w.priority] || budget.Callbacks > 0 && spent >= budget.Callbacks && w.priority <= budget.UpTo
		})
		if len(ready) == 0 {
			return
		}
		w := slices.MinFunc(ready, urgentFirst)
		if w.fed {
			fed[w.priority]++
			if fed[w.priority] > m.config.MaxBatch {
				closed[w.priority] = true
				continue
			}
		}
		if w.priority <= budget.UpTo {
			spent++
		}
		w.Clear()
		w.callback()
	}
}
