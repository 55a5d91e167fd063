package eddy

// A Local holds a separate value for each loop, such as memory that the loop's connections share. Declare
// one for the whole program; it holds no state itself.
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
	if v, ok := l.locals.values[k.key].(*T); ok {
		return *v
	}
	v := k.open(l)
	l.locals.values[k.key] = &v
	if k.close != nil {
		l.locals.closers = append(l.locals.closers, func() { k.close(v) })
	}
	if l.closed {
		l.closeLocals()
	}
	return v
}

type locals struct {
	values  map[*localKey]any // a *T for each Local[T]
	closers []func()          // oldest first
}

func (l *Loop) closeLocals() {
	for s := &l.locals; len(s.closers) > 0; {
		closeNewest := s.closers[len(s.closers)-1]
		s.closers = s.closers[:len(s.closers)-1]
		l.callbacks++
		closeNewest()
	}
}
