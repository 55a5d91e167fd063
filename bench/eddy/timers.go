package main

import (
	"context"
	"math/rand/v2"
	"time"

	"example.com/eddy"
	"example.com/eddy/bench/turn"
)

// A plan says in which order timers are started, reset and stopped, and with what delays.
type plan struct {
	start, reset, stop []int32
	first, second      []time.Duration
}

func newPlan(count int, least, spread time.Duration) plan {
	order := func() []int32 {
		list := make([]int32, count)
		for i, n := range rand.Perm(count) {
			list[i] = int32(n)
		}
		return list
	}
	delays := func() []time.Duration {
		list := make([]time.Duration, count)
		for i := range list {
			list[i] = least + rand.N(spread)
		}
		return list
	}
	return plan{order(), order(), order(), delays(), delays()}
}

func newTimers(loop *eddy.Loop, count int, callback func()) []eddy.Timer {
	timers := make([]eddy.Timer, count)
	for i := range timers {
		timers[i].Init(loop, callback)
	}
	return timers
}

func tooSoon() { require(false, "a timer fired") }

// In the next three, one operation is a timer's start, reset and stop.

func timersByDeadline() {
	loop := newLoop()
	timers, p := newTimers(loop, turn.Arg(2), tooSoon), newPlan(turn.Arg(2), time.Minute, time.Minute)
	turn.Serve(func() turn.Result {
		return turn.Time(len(timers), func() {
			for i, t := range p.start {
				timers[t].StartAt(loop.Now().Add(p.first[i]))
			}
			for i, t := range p.reset {
				timers[t].ResetAt(loop.Now().Add(p.second[i]))
			}
			for _, t := range p.stop {
				timers[t].Stop()
			}
		})
	})
}

func timersByDelay() {
	timers, p := newTimers(newLoop(), turn.Arg(2), tooSoon), newPlan(turn.Arg(2), time.Minute, time.Minute)
	turn.Serve(func() turn.Result {
		return turn.Time(len(timers), func() {
			for i, t := range p.start {
				timers[t].Start(p.first[i])
			}
			for i, t := range p.reset {
				timers[t].Reset(p.second[i])
			}
			for _, t := range p.stop {
				timers[t].Stop()
			}
		})
	})
}

func goTimersByDelay() {
	timers, p := make([]*time.Timer, turn.Arg(2)), newPlan(turn.Arg(2), time.Minute, time.Minute)
	for i := range timers {
		timers[i] = time.AfterFunc(time.Hour, tooSoon)
		timers[i].Stop()
	}
	turn.Serve(func() turn.Result {
		return turn.Time(len(timers), func() {
			for i, t := range p.start {
				timers[t].Reset(p.first[i])
			}
			for i, t := range p.reset {
				timers[t].Reset(p.second[i])
			}
			for _, t := range p.stop {
				timers[t].Stop()
			}
			time.Sleep(time.Microsecond) // the runtime takes stopped timers out of its heap only now
		})
	})
}

// timersPushedBack is a server's idle timeouts: the connections take turns in a fixed random order, and each turn
// restarts one timeout. The loop's time moves on as it would between polls.
func timersPushedBack() {
	const perPoll = 100
	loop := newLoop()
	timers, p := newTimers(loop, turn.Arg(2), tooSoon), newPlan(turn.Arg(2), 0, 1)
	turn.Serve(func() turn.Result {
		return turn.Time(3*len(timers), func() {
			for range 3 {
				for i, t := range p.reset {
					if i%perPoll == 0 {
						loop.Refresh()
					}
					timers[t].ResetAt(loop.Now().Add(time.Minute))
				}
			}
		})
	})
}

// timersExpiring spreads the deadlines over 100 ms, lets them all pass, and times the run.
func timersExpiring() {
	const spread = 100 * time.Millisecond
	loop, fired := newLoop(), 0
	timers, p := newTimers(loop, turn.Arg(2), func() { fired++ }), newPlan(turn.Arg(2), 0, spread)
	turn.Serve(func() turn.Result {
		now := loop.Refresh()
		for i, t := range p.start {
			timers[t].StartAt(now.Add(p.first[i]))
		}
		time.Sleep(spread)
		return turn.Time(len(timers), func() {
			fired = 0
			turn.Check(loop.Run(context.Background()))
			require(fired == len(timers), "a timer was lost")
		})
	})
}

func timersHeld() {
	loop := newLoop()
	turn.Hold(turn.Arg(2), func() { loop.After(time.Hour+rand.N(time.Hour), tooSoon) })
}
