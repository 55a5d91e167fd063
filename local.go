package eddy

// A Local is a value of which each loop has its own, such as memory that the loop's connections
// share. Declare one for the whole program; it holds no state itself.
type Local[T any] struct {
	key   *localKey
	open  func(*Loop) T
	close func(T)
}

type localKey struct{ _ byte } // not empty, so that each has its own address

// NewLocal returns a Local whose value is made by open, when a loop first asks for it. If close is
// not nil, [Loop.Close] calls it while the loop is still usable, on the newest value first. Any
// goroutine may call NewLocal.
func NewLocal[T any](open func(*Loop) T, close func(T)) *Local[T] { //nolint:revive // the natural name
	if open == nil {
		misuse("NewLocal", "open must not be nil")
	}
	return &Local[T]{new(localKey), open, close}
}

// Get returns l's value. It belongs to the loop's goroutine. After the loop has closed it returns
// the value as close left it, or a new one that is closed at once.
func (k *Local[T]) Get(l *Loop) T {
	l.AssertOwner("Local.Get")
	if v, ok := l.locals.byKey[k.key].(*localValue[T]); ok {
		return v.value
	}
	v := &localValue[T]{k, k.open(l)}
	if l.locals.byKey == nil {
		l.locals.byKey = make(map[*localKey]localCloser)
	}
	l.locals.byKey[k.key] = v
	l.locals.open = append(l.locals.open, v)
	if l.closed {
		l.closeLocals()
	}
	return v.value
}

type localValue[T any] struct {
	local *Local[T]
	value T
}

func (v *localValue[T]) close() {
	if v.local.close != nil {
		v.local.close(v.value)
	}
}

type localCloser interface{ close() }

type locals struct {
	byKey map[*localKey]localCloser
	open  []localCloser // oldest first
}

func (l *Loop) closeLocals() {
	for s := &l.locals; len(s.open) > 0; {
		last := s.open[len(s.open)-1]
		s.open = s.open[:len(s.open)-1]
		l.callbacks++
		last.close()
	}
}
