package eddy

// postRunner is the watcher that runs posted functions. It swaps its list for the remote's inbox,
// so it takes the lock for a batch, not for each function.
type postRunner struct {
	watcher
	batch postList
}

func (p *postRunner) left() int { return p.batch.count }

// postsLeft returns how many posted functions have not begun.
func (l *Loop) postsLeft() int {
	l.remote.mu.Lock()
	defer l.remote.mu.Unlock()
	return l.posts.left() + l.remote.inbox.count
}

// queueRemote queues what other goroutines have sent and posted.
func (l *Loop) queueRemote() {
	p := &l.posts
	if l.remote.answer() {
		l.queueSends()
		if p.left() == 0 {
			p.refill()
		}
	}
	if p.left() > 0 {
		p.queue(p, 0)
	}
}

// refill tells the remote how many functions are left, and takes the inbox if none is.
func (p *postRunner) refill() {
	r := &p.loop.remote
	r.mu.Lock()
	defer r.mu.Unlock()
	r.taken = p.left()
	r.admitWaiting()
	if p.left() == 0 {
		p.batch, r.inbox = r.inbox, p.batch
		p.batch.rewind()
		r.inbox.rewind()
		r.taken = p.left()
	}
}

func (p *postRunner) fire(Events) {
	p.loop.callbacks-- // the functions count, not their runner
	defer p.refill()   // also after a panic: functions that were posted during this batch have not rung
	for n := min(p.left(), p.loop.config.MaxBatch); n > 0; n-- {
		if p.loop.accounted {
			p.loop.account(p.priority, p.target(), p.runNext)
		} else {
			p.runNext()
		}
		p.loop.runPending(p.priority + 1) // urgent watchers that it fed overtake the other posts
		if p.loop.remote.breaking() || p.loop.pending.postponed(p.priority) {
			return
		}
	}
}

func (p *postRunner) target() code { return codeOf(*p.batch.current()) }

func (p *postRunner) runNext() {
	p.loop.callbacks++
	p.batch.pop()()
}

// runAll runs what is left once the remote has closed.
func (p *postRunner) runAll() {
	for p.refill(); p.left() > 0; p.refill() {
		for p.left() > 0 {
			p.runNext()
		}
	}
}
