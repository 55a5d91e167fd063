package main

import (
	"context"
	"sync"

	"example.com/eddy/bench/turn"
)

func posts() {
	loop := newLoop()
	go func() { turn.Check(loop.RunForever(context.Background())) }()
	remote := loop.Remote()
	sendFunctions(func(fn func()) { turn.Check(remote.Post(fn)) })
}

func channel() {
	queue := make(chan func(), 1<<16)
	go func() {
		for fn := range queue {
			fn()
		}
	}()
	sendFunctions(func(fn func()) { queue <- fn })
}

// sendFunctions times how long it takes until all that the senders send has run.
func sendFunctions(send func(func())) {
	const total = 400_000
	senders, ran, done := turn.Arg(2), 0, make(chan struct{})
	count := func() {
		ran++
		if ran%total == 0 {
			done <- struct{}{}
		}
	}
	turn.Serve(func() turn.Result {
		return turn.Time(total, func() {
			var group sync.WaitGroup
			for range senders {
				group.Go(func() {
					for range total / senders {
						send(count)
					}
				})
			}
			<-done
			group.Wait()
		})
	})
}
