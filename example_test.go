package eddy_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	"example.com/eddy"
)

func ExampleLoop() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	loop.After(10*time.Millisecond, func() { fmt.Println("later") })
	loop.After(0, func() { fmt.Println("at once") })

	// Run returns when there is nothing left to wait for.
	fmt.Println(loop.Run(context.Background()))
	// Output:
	// at once
	// later
	// <nil>
}

// A timer that is part of a struct costs no allocation of its own.
func ExampleTimer() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	var job struct {
		retry    eddy.Timer
		attempts int
	}
	job.retry.Init(loop, func() {
		job.attempts++
		fmt.Println("attempt", job.attempts)
		if job.attempts < 3 {
			job.retry.Start(time.Millisecond << job.attempts)
		}
	})
	job.retry.Start(0)

	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// attempt 1
	// attempt 2
	// attempt 3
}

// Slow work runs on a goroutine, and hands its result back to the loop.
func ExampleRemote() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	remote, release := loop.Remote(), loop.Hold()
	go func() {
		result := strings.ToUpper("done")
		err := remote.Deliver(func() {
			fmt.Println(result)
			release()
		})
		if err != nil {
			fmt.Println("the loop closed first")
		}
	}()

	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output: DONE
}

// Each loop counts for itself, and so needs no lock.
func ExampleLocal() {
	requests := eddy.NewLocal(
		func(*eddy.Loop) *int { return new(int) },
		func(n *int) { fmt.Println(*n, "requests") },
	)

	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	for range 3 {
		loop.After(0, func() { *requests.Get(loop)++ })
	}
	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output: 3 requests
}
