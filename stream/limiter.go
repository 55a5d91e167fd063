package stream

import (
	"example.com/eddy"
	"example.com/eddy/internal/bucket"
	"example.com/eddy/internal/queue"
)

// A limiter shares one direction of a [RateGroup] among its members. Its timer runs only while some wait.
type limiter struct {
	rate      Rate
	bucket    bucket.Bucket
	group     *RateGroup
	direction Direction
	waiting   queue.Set[*Stream]
	timer     eddy.Timer
}

func (r Rate) forBucket() bucket.Rate {
	return bucket.Rate{Tokens: r.Bytes, Burst: r.Burst, Tick: r.Tick, Restart: r.MinShare}
}

func newLimiter(g *RateGroup, d Direction, r Rate) *limiter {
	l := &limiter{rate: r, bucket: bucket.New(r.forBucket(), int64(now(g.loop))), group: g, direction: d}
	l.timer.Init(g.loop, l.serve)
	return l
}

func (l *limiter) setRate(r Rate) {
	l.rate = r
	l.bucket.SetRate(r.forBucket(), int64(now(l.group.loop)))
	if l.waiting.Len() > 0 {
		l.serve()
	}
}

func (l *limiter) refill() (balance int) {
	l.bucket.Refill(int64(now(l.group.loop)))
	return l.bucket.Balance()
}

// nextTick is on the loop's clock.
func (l *limiter) nextTick() eddy.Instant {
	return eddy.Instant(l.bucket.LastTick()).Add(l.rate.Tick).Add(l.group.loop.Postponed())
}

// share returns how much one member may move at once out of balance.
func (l *limiter) share(balance int) int {
	return min(l.rate.MaxTransfer, max(balance/l.group.members, l.rate.MinShare))
}

// allow returns how much s may move now. With zero it has made s wait: last, or first if others have
// used up its turn. A newcomer must not take the refill from those who wait.
func (l *limiter) allow(s *Stream) int {
	r, i, balance := s.ext.rates, l.direction.index(), l.refill()
	hasTurn := r.turn[i] == l
	if balance > 0 && (hasTurn || l.waiting.Len() == 0) {
		return l.share(balance)
	}
	if r.waitsFor[i] != nil {
		return 0
	}
	if l.waiting.Len() == 0 {
		l.timer.StartAt(l.nextTick())
	}
	if hasTurn {
		l.waiting.AddFirst(s)
	} else {
		l.waiting.Add(s)
	}
	r.waitsFor[i], r.turn[i] = l, nil
	s.addWait(l.direction, waitRate)
	return 0
}

// serve wakes as many of the waiting streams as the balance has shares for. They may use less, so
// it looks again in the next iteration.
func (l *limiter) serve() {
	balance := l.refill()
	if balance <= 0 {
		l.timer.ResetAt(l.nextTick())
		return
	}
	for ; balance > 0 && l.waiting.Len() > 0; balance -= l.share(balance) {
		l.wakeFirst()
	}
	if l.waiting.Len() > 0 {
		l.timer.Reset(0)
	}
}

func (l *limiter) wakeFirst() {
	s, _ := l.waiting.First()
	s.leaveRateQueue(l.direction)
	s.ext.rates.turn[l.direction.index()] = l
	switch pair, inPair := s.transport().(*pairTransport); {
	case l.direction == Writing:
		s.wake(eddy.Write)
	case inPair: // the sender moves the bytes, so it has the turn
		pair.other.s.wake(eddy.Write)
		s.schedule()
	default:
		s.wake(eddy.Read)
	}
}

func (s *Stream) leaveRateQueue(d Direction) {
	if !s.waits(d, waitRate) {
		return
	}
	l := s.ext.rates.waitsFor[d.index()]
	s.ext.rates.waitsFor[d.index()] = nil
	s.removeWait(d, waitRate)
	l.waiting.Delete(s)
	if l.waiting.Len() == 0 {
		l.timer.Stop()
	}
}
