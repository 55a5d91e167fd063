package stream_test

import (
	"slices"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// A crowd is connections whose limited streams are in one group, with more to move than they may.
type crowd struct {
	stillRig
	*stream.RateGroup
	d       stream.Direction
	members []metered
}

func (r stillRig) crowd(d stream.Direction, rate stream.Rate, size int) *crowd {
	c := &crowd{stillRig: r, RateGroup: stream.NewRateGroup(r.Loop), d: d}
	assert.OK(r.T, c.SetRate(d, rate))
	for range size {
		c.members = append(c.members, r.metered(d))
	}
	for _, m := range c.members {
		c.admit(m)
	}
	return c
}

func (c *crowd) admit(m metered) {
	m.limited.SetRateGroup(c.RateGroup)
	m.from.Write(streamtest.Noise(10_000))
}

// after lets d go by, checks that exactly n bytes have then arrived in all, and returns each
// member's part.
func (c *crowd) after(d time.Duration, n int) (parts []int) {
	c.T.Helper()
	sum := func() (total int) {
		parts = nil
		for _, m := range c.members {
			parts, total = append(parts, len(m.to.Got)), total+len(m.to.Got)
		}
		return total
	}
	c.pass(d)
	c.Until("bytes", func() bool { return sum() >= n })
	c.rest()
	assert.Equal(c.T, "the group's bytes", sum(), n)
	return parts
}

func TestMembersTakeTurnsAtTheMinimumShare(t *testing.T) {
	inEachDirection(t, func(t *testing.T, m metered) {
		c := m.crowd(m.d, stream.Rate{Bytes: 128}, 6)
		c.after(0, 128)
		time.Sleep(20 * time.Millisecond) // for a kernel whose loopback is not immediate
		for tick := 2; tick <= 9; tick++ {
			if parts := c.after(time.Second, tick*128); slices.Max(parts)-slices.Min(parts) > 128 {
				t.Fatalf("after %d ticks the members have moved %v", tick, parts)
			}
		}
	})
}

func TestShareIsTheBalanceOverTheMembers(t *testing.T) {
	r := newStillRig(t, streamtest.Pair)
	c := r.crowd(stream.Writing, stream.Rate{Bytes: 4000}, 0)
	for range 3 {
		r.metered(stream.Writing).limited.SetRateGroup(c.RateGroup)
	}
	gone := r.metered(stream.Writing).limited
	gone.SetRateGroup(c.RateGroup)
	gone.Abort(nil)
	m := r.metered(stream.Writing)
	var sizes []int
	m.to.OnData = func(in stream.Input) { sizes = append(sizes, in.Discard(in.Len())) }
	c.admit(m)
	r.rest()
	if !slices.Equal(sizes[:3], []int{1000, 750, 562}) || sizes[len(sizes)-1] != 64 {
		t.Errorf("the transfers were %v", sizes)
	}
}

func TestOverdrawnGroupPausesUntilItHoldsAShare(t *testing.T) {
	inEachDirection(t, func(_ *testing.T, m metered) {
		c := m.crowd(m.d, stream.Rate{Bytes: 100, Burst: 1000, MinShare: 80}, 2)
		c.after(0, 160)
		c.members = append(c.members, m)
		c.admit(m)
		c.after(0, 160)
		c.after(time.Second, 160) // it holds 40
		c.after(time.Second, 320)
	})
}

func TestNewcomerDoesNotTakeTheRefill(t *testing.T) {
	r := newStillRig(t, streamtest.Pair)
	newcomer := r.metered(stream.Writing)
	c := r.crowd(stream.Writing, stream.Rate{Bytes: 64}, 1)
	c.after(0, 64)
	r.clock.Advance(time.Second)
	c.admit(newcomer)
	r.rest()
	assert.Equal(t, "the bytes of the one who waited", len(c.members[0].to.Got), 128)
	newcomer.after(time.Second, 64)
}

func TestOwnRateAndGroupRateBothHold(t *testing.T) {
	inEachDirection(t, func(t *testing.T, m metered) {
		g := stream.NewRateGroup(m.Loop)
		assert.OK(t, g.SetRate(m.d, stream.Rate{Bytes: 500}))
		m.limited.SetRateGroup(g)
		m.limit(stream.Rate{Bytes: 200})
		m.from.Write(streamtest.Noise(10_000))
		m.after(0, 200)
		m.limit(stream.Rate{Bytes: 2000})
		m.after(time.Second, 700)
		m.limited.SetRateGroup(nil)
		m.after(0, 2200)
	})
}

func TestJoiningAGroupLeavesTheLast(t *testing.T) {
	inEachDirection(t, func(t *testing.T, m metered) {
		first, second := stream.NewRateGroup(m.Loop), stream.NewRateGroup(m.Loop)
		assert.OK(t, first.SetRate(m.d, stream.Rate{Bytes: 100}))
		assert.OK(t, second.SetRate(m.d, stream.Rate{Bytes: 300}))
		m.limited.SetRateGroup(first)
		m.from.Write(streamtest.Noise(1000))
		m.after(0, 100)
		m.limited.SetRateGroup(second)
		m.after(0, 400)
		second.RemoveRate(m.d)
		m.after(0, 1000)
		sendAcross(m.to, m.from, "back")

		totals := func(g *stream.RateGroup) [2]int64 {
			read, written := g.Totals()
			if m.d == stream.Writing {
				return [2]int64{written, read}
			}
			return [2]int64{read, written}
		}
		assert.Equal(t, "the first group's totals", totals(first), [2]int64{100, 0})
		assert.Equal(t, "the second group's totals", totals(second), [2]int64{900, 4})
		second.ResetTotals()
		assert.Equal(t, "the totals after a reset", totals(second), [2]int64{})
	})
}

func TestGroupKeepsTheLoopAliveOnlyWhileAMemberWaits(t *testing.T) {
	r, clock := newVirtualRig(t)
	g := stream.NewRateGroup(r.Loop)
	assert.OK(t, g.SetRate(stream.Writing, stream.Rate{Bytes: 1, Tick: time.Hour}))
	for range 3 {
		a, b, err := stream.Pair(r.Loop, stream.Config{})
		assert.OK(t, err)
		r.Watch(b)
		a.SetRateGroup(g)
		a.WriteString("too much")
		r.After(time.Second, func() { a.Abort(nil) })
	}
	assert.OK(t, r.Run(t.Context()))
	assert.Equal(t, "the time taken", clock.Elapsed(), time.Second)
}

func TestGroupOfAnotherLoopPanics(t *testing.T) {
	m, other := newStillRig(t, streamtest.Pair).metered(stream.Reading), newRig(t)
	assert.Panics(t, "Stream.SetRateGroup", func() { m.limited.SetRateGroup(stream.NewRateGroup(other.Loop)) })
}

func TestSocketsDoNotStarveAPairInTheirGroup(t *testing.T) {
	r := newStillRig(t, streamtest.TCP)
	c := r.crowd(stream.Reading, stream.Rate{Bytes: 64}, 2)
	c.after(0, 64)
	r.kind = streamtest.Pair
	pair := r.metered(stream.Reading)
	c.members = append(c.members, pair)
	c.admit(pair)
	for tick := 2; tick <= 7; tick++ {
		c.after(time.Second, tick*64)
	}
	assert.Equal(t, "whether the pair had its turns", len(pair.to.Got) >= 128, true)
}

func TestTickWakesOnlyTheMembersThatItCanServe(t *testing.T) {
	const members, ticks, perTick = 200, 10, 2
	for _, d := range []stream.Direction{stream.Reading, stream.Writing} {
		c := newStillRig(t, streamtest.Pair).crowd(d, stream.Rate{Bytes: perTick * 64}, members)
		c.after(0, perTick*64)
		before := c.Callbacks()
		var parts []int
		for tick := 2; tick <= 1+ticks; tick++ {
			parts = c.after(time.Second, tick*perTick*64)
		}
		assert.Equal(t, "the most that a member has moved", slices.Max(parts), 64)
		if each := (c.Callbacks() - before) / ticks; each > members/2 {
			t.Errorf("a tick that serves %d of %d members ran %d callbacks", perTick, members, each)
		}
	}
}

func TestTurnThatIsNotUsedPassesToTheNextMember(t *testing.T) {
	inEachDirection(t, func(_ *testing.T, m metered) {
		c := m.crowd(m.d, stream.Rate{Bytes: 64}, 1)
		c.after(0, 64)
		for range 3 {
			idle := c.metered(m.d)
			c.admit(idle)
			c.rest()
			idle.limited.Pause(m.d)
		}
		for tick := 2; tick <= 5; tick++ {
			c.after(time.Second, tick*64)
		}
	})
}
