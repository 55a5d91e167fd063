//go:build unix && !linux

package sock

// NewCarrier returns the system's fastest Carrier.
func NewCarrier() Carrier { return NewPlainCarrier() }

// tune has nothing to do: errors from the network reach connected sockets, and only those.
func (*UDP) tune() {}
