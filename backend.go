package eddy

import "example.com/eddy/internal/poller"

// Features is a set of things that not every backend can do.
type Features uint8

// The features.
const (
	EdgeTriggering = Features(poller.EdgeTriggering) // an [IO] may ask for [Edge]
	EarlyClose     = Features(poller.EarlyClose)     // an [IO] may ask for [PeerClosed]
)

// A Backend is a kernel interface that a loop can wait on.
type Backend struct {
	Name     string
	Features Features
}

// Backend returns the backend that the loop uses. Any goroutine may call it.
func (l *Loop) Backend() Backend { return Backend{l.driver.Name, Features(l.driver.Features)} }

func (l *Loop) openBackend() (err error) {
	l.driver = poller.Drivers[0]
	l.backend, err = l.driver.Open()
	return err
}
