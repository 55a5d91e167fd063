package pathwatch

import "sync"

// Lanes run jobs that may block: those of one volume in order, on a goroutine that lasts while
// there are any. So a file system that hangs holds one thread, and delays no other. The zero value
// is ready, and any goroutine may use it.
type Lanes struct {
	mu      sync.Mutex
	waiting map[Volume][]func() // has a key for each goroutine
}

// Go queues job. It does not block.
func (l *Lanes) Go(v Volume, job func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting == nil {
		l.waiting = make(map[Volume][]func())
	}
	jobs, running := l.waiting[v]
	l.waiting[v] = append(jobs, job)
	if !running {
		go l.work(v)
	}
}

func (l *Lanes) work(v Volume) {
	for jobs := l.take(v); len(jobs) > 0; jobs = l.take(v) {
		for _, job := range jobs {
			job()
		}
	}
}

func (l *Lanes) take(v Volume) []func() {
	l.mu.Lock()
	defer l.mu.Unlock()
	jobs := l.waiting[v]
	if l.waiting[v] = nil; len(jobs) == 0 {
		delete(l.waiting, v)
	}
	return jobs
}
