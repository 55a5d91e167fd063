package stream

// A storedValue is an element of a stream's list of values, which has one for each type at most.
type storedValue struct {
	pointer any // a *T, or nil in an element that is free
	next    *storedValue
}

// SetValue gives the stream its value of type T, so that a shared [Handler] can find the state of each
// connection. The type is the key, so use one of your own: each protocol on a stream then has its own value.
// Nil removes the value.
func SetValue[T any](s *Stream, value *T) {
	s.assertOwner("SetValue")
	if stored, _ := findValue[T](s); stored != nil {
		stored.pointer = nil
	}
	if value != nil {
		s.freeValue().pointer = value
	}
}

func (s *Stream) freeValue() *storedValue {
	for stored := s.values; stored != nil; stored = stored.next {
		if stored.pointer == nil {
			return stored
		}
	}
	s.values = &storedValue{next: s.values}
	return s.values
}

// Value returns the stream's value of type T, also after it has closed, or nil if it has none. The layers
// of a stack see each other's values: a stream that lacks one gets the nearest beneath it, or else above it.
func Value[T any](s *Stream) *T {
	s.assertOwner("Value")
	for layer := s; layer != nil; layer = layer.lower() {
		if stored, value := findValue[T](layer); stored != nil {
			return value
		}
	}
	for layer := s.above(); layer != nil; layer = layer.above() {
		if stored, value := findValue[T](layer); stored != nil {
			return value
		}
	}
	return nil
}

func findValue[T any](s *Stream) (*storedValue, *T) {
	for stored := s.values; stored != nil; stored = stored.next {
		if value, ok := stored.pointer.(*T); ok {
			return stored, value
		}
	}
	return nil, nil
}
