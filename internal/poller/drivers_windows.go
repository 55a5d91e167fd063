package poller

// Drivers lists this system's backends, best first.
var Drivers = []Driver{
	{"iocp", ConstantTime, openIOCP},
}
