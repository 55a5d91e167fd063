package poller

import "golang.org/x/sys/unix"

// Drivers lists this system's backends, best first.
var Drivers = []Driver{
	{"epoll", EdgeTriggering | EarlyClose | ConstantTime | Embeddable | HangUpAlone, openEpoll},
	{"poll", EarlyClose | HangUpAlone, openPoll},
	{"select", 0, openSelect},
}

const pollPeerClosed = unix.POLLRDHUP
