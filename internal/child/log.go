package child

// A Log lists the children that were reaped for [Any], with no subscription of their own, since it was
// made. All logs are positions in one list, so an entry is garbage once no log precedes it.
type Log struct {
	status Status // of the last child before this log
	next   *Log
}

var lastLog = new(Log)

// NewLog returns an empty log.
func NewLog() *Log {
	mu.Lock()
	defer mu.Unlock()
	return lastLog
}

// logExit adds to every log. The caller holds mu.
func logExit(status Status) {
	lastLog.next = &Log{status: status}
	lastLog = lastLog.next
}

// Find returns the status of the latest child with the given id. A nil log is empty.
func (l *Log) Find(pid int) (status Status, found bool) {
	mu.Lock()
	defer mu.Unlock()
	for ; l != nil && l.next != nil; l = l.next {
		if l.next.status.Pid == pid {
			status, found = l.next.status, true
		}
	}
	return status, found
}
