package eddy

import "example.com/eddy/internal/poller"

// WrapBackend lets a test watch or disturb the calls to the backend of a loop that is not running.
func WrapBackend(l *Loop, wrap func(poller.Backend) poller.Backend) { l.backend = wrap(l.backend) }

// DropFeatures makes the loop's backend pass for one that has none.
func DropFeatures(l *Loop) { l.driver.Features = 0 }

// FailOpens makes each attempt to renew the loop's backend fail while reason returns an error.
func FailOpens(l *Loop, reason func() error) {
	open := l.driver.Open
	l.driver.Open = func() (poller.Backend, error) {
		if err := reason(); err != nil {
			return nil, err
		}
		return open()
	}
}
