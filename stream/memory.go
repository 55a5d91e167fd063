package stream

import "example.com/eddy/buffer"

// A ledger knows how much buffer memory a loop's streams hold, and which of them holds most.
//
// Streams are ranked only once a limit has been passed, so until then a change costs constant time.
type ledger struct {
	buffers   buffer.Account
	readAhead buffer.Account // apart, so that it never ends a stream

	unranked ranking    // in no order
	rankings []*ranking // one for each MaxLoopMemory in use
	spare    []*holdings
}

// A ranking is a heap of the holders that have one limit, the largest first.
type ranking struct {
	limit       int // zero for the holders that are not ranked
	holders     []*holdings
	comparisons int // so far; tests count them
}

func (r *ranking) larger(i, j int) bool {
	r.comparisons++
	return r.holders[i].retained > r.holders[j].retained
}

func (r *ranking) swap(i, j int) {
	r.holders[i], r.holders[j] = r.holders[j], r.holders[i]
	r.holders[i].rank, r.holders[j].rank = i, j
}

func (r *ranking) add(held *holdings) {
	held.ranking, held.rank = r, len(r.holders)
	r.holders = append(r.holders, held)
	r.fix(held.rank)
}

func (r *ranking) remove(held *holdings) {
	place, last := held.rank, len(r.holders)-1
	r.swap(place, last)
	r.holders[last], r.holders = nil, r.holders[:last]
	if place < last {
		r.fix(place)
	}
}

// fix moves a holder whose size has changed to its place.
func (r *ranking) fix(place int) {
	if r.limit == 0 {
		return
	}
	for ; place > 0 && r.larger(place, (place-1)/2); place = (place - 1) / 2 {
		r.swap(place, (place-1)/2)
	}
	for child := 2*place + 1; child < len(r.holders); place, child = child, 2*child+1 {
		if child+1 < len(r.holders) && r.larger(child+1, child) {
			child++
		}
		if !r.larger(child, place) {
			return
		}
		r.swap(child, place)
	}
}

// account follows up on a change to the stream's buffers, and enforces the loop's limit. That may
// end s.
func (s *Stream) account() {
	held, l := s.held, &s.hub().ledger
	before := held.retained
	held.retained = held.in.Retained() + held.out.Retained() + s.behindReplies().retained
	held.ranking.fix(held.rank)
	for grew := held.retained > before; grew && !s.is(ended) && l.buffers.Total() > s.settings.MaxLoopMemory; {
		victim := l.largestOverLimit()
		victim.abort(ErrMemoryLimit)
		victim.dropBuffers()
	}
}

// largestOverLimit returns the largest holder among the streams whose own limit the loop has passed.
func (l *ledger) largestOverLimit() *Stream {
	for len(l.unranked.holders) > 0 {
		held := l.unranked.holders[len(l.unranked.holders)-1]
		l.unranked.remove(held)
		l.rankingFor(held.s.settings.MaxLoopMemory).add(held)
	}
	var largest *holdings
	for _, r := range l.rankings {
		if len(r.holders) > 0 && r.limit < l.buffers.Total() && (largest == nil || r.holders[0].retained > largest.retained) {
			largest = r.holders[0]
		}
	}
	return largest.s
}

func (l *ledger) rankingFor(limit int) *ranking {
	var unused *ranking
	for _, r := range l.rankings {
		if r.limit == limit {
			return r
		} else if len(r.holders) == 0 {
			unused = r
		}
	}
	if unused == nil {
		unused = new(ranking)
		l.rankings = append(l.rankings, unused)
	}
	unused.limit = limit
	return unused
}
