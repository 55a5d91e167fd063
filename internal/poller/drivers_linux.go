package poller

// Drivers lists this system's backends, best first.
var Drivers = []Driver{
	{"epoll", EdgeTriggering | EarlyClose | ConstantTime | Embeddable, openEpoll},
}
