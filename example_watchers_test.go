package eddy_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"example.com/eddy"
)

// Fire whenever the wall clock shows a whole hundredth of a second. With time.Hour it would be on
// the hour.
func ExamplePeriodic() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	var tick eddy.Periodic
	ticks := 0
	tick.Init(loop, func(error) { // only a Schedule.Func can fail
		fmt.Println("the next is off the grid by", tick.Next().Nanosecond()%1e7)
		ticks++
		if ticks == 2 {
			tick.Stop()
		}
	})
	tick.Start(eddy.Schedule{Every: 10 * time.Millisecond})

	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// the next is off the grid by 0
	// the next is off the grid by 0
}

// A function expresses what an interval cannot, such as a local time of day across changes to and
// from summer time.
func ExampleSchedule() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	var report eddy.Periodic
	report.Init(loop, func(err error) { fmt.Println("time for the report", err) })
	report.Start(eddy.Schedule{Func: func(now time.Time) time.Time {
		year, month, day := now.Date()
		if now.Hour() >= 9 {
			day++
		}
		return time.Date(year, month, day, 9, 0, 0, 0, now.Location())
	}})
	fmt.Println(report.Next().Format(time.Kitchen))
	// Output:
	// 9:00AM
}

// Do a long job in small pieces, each when there is nothing better to do.
func ExampleIdle() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	var sweeper eddy.Idle
	piece := 0
	sweeper.Init(loop, func() {
		piece++
		fmt.Println("piece", piece)
		if piece == 2 {
			sweeper.Stop()
		}
	})
	sweeper.Start()
	loop.After(0, func() { fmt.Println("real work") })

	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// real work
	// piece 1
	// piece 2
}

// Gather what an iteration's callbacks produce, and write it once before the loop sleeps.
func ExamplePrepare() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	var lines []string
	var flusher eddy.Prepare
	flusher.Init(loop, func(time.Duration) {
		fmt.Println("flush", lines)
		lines = lines[:0]
		flusher.Stop()
	})
	flusher.SetKeepLoopAlive(true) // the last lines count too
	for _, line := range []string{"a", "b", "c"} {
		loop.After(0, func() {
			lines = append(lines, line)
			flusher.Start()
		})
	}

	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// flush [a b c]
}

// Look at what a poll has found before any of it runs.
func ExampleCheck() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	timer := loop.After(0, func() { fmt.Println("timer") })
	var check eddy.Check
	check.Init(loop, func() { fmt.Println("the timer is pending:", timer.Pending()) })
	check.Start()

	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// the timer is pending: true
	// timer
}

// Tie something's life to the loop's.
func ExampleCleanup() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	var cleanup eddy.Cleanup
	cleanup.Init(loop, func() { fmt.Println("cleaning up") })
	cleanup.Start()

	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
	fmt.Println("the run is over")
	// Output:
	// the run is over
	// cleaning up
}

// Find out that the loop has moved to a new poller.
func ExampleFork() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	var fork eddy.Fork
	fork.Init(loop, func() { fmt.Println("reinitialised") })
	fork.Start()
	loop.After(0, func() { fmt.Println("timers carry over") })
	if err := loop.Reinit(); err != nil {
		panic(err)
	}

	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// reinitialised
	// timers carry over
}

// A goroutine reports its progress as often as it likes, and the loop reads it when it can.
func ExampleAsync() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	var percent atomic.Int32
	var progress eddy.Async
	progress.Init(loop, func() {
		if percent.Load() == 100 {
			fmt.Println("done")
			progress.Stop()
		}
	})
	progress.Start()
	go func(sender *eddy.Sender) {
		for range 100 {
			percent.Add(1)
			sender.Send()
		}
	}(progress.Sender())

	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// done
}

// Find out what keeps a loop from exiting. Printing w itself would also name each callback.
func ExampleLoop_Watchers() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	loop.Hold() // and never released
	var reload eddy.Async
	reload.Init(loop, func() {})
	reload.Start()
	loop.Every(time.Minute, func() {}).SetKeepLoopAlive(false)

	for _, w := range loop.Watchers() {
		if w.KeepsAlive {
			fmt.Println(w.What)
		}
	}
	// Output:
	// async
	// hold
}

// Any goroutine may read a meter, and expvar.Publish takes it as it is.
func ExampleMeter() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	meter := loop.Meter()
	loop.After(0, func() { time.Sleep(time.Millisecond) })

	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
	c := meter.Read()
	fmt.Println(c.Callbacks, c.Slowest >= time.Millisecond)
	// Output:
	// 1 true
}
