//go:build unix && !linux

package sock

// NewCarrier returns the system's fastest Carrier.
func NewCarrier() Carrier { return NewPlainCarrier() }

// tune leaves errors from the network alone: they reach connected sockets, and only those.
func (u *UDP) tune() { u.fitLargestDatagram() }
