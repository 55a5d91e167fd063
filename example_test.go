package eddy_test

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"fmt"
	"log"
	"os"
	"path/filepath"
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

// Loops talk to each other by posting.
func ExampleGroup() {
	group, err := eddy.NewGroup(2, eddy.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer group.Close()

	first, second := group.Loops()[0], group.Loops()[1]
	first.After(0, func() {
		fmt.Println("ping")
		_ = second.Remote().Post(func() {
			fmt.Println("pong")
			group.Stop()
		})
	})
	fmt.Println(group.Run(context.Background()))
	// Output:
	// ping
	// pong
	// <nil>
}

// Hashing a password takes too long for a callback. The loop runs until the result is back.
func ExampleSubmit() {
	pool, err := eddy.NewPool(eddy.PoolConfig{})
	if err != nil {
		log.Fatal(err)
	}
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer loop.Close()

	ctx := context.Background()
	err = eddy.Submit(ctx, loop, pool,
		func(context.Context) ([]byte, error) { // on a worker
			return pbkdf2.Key(sha256.New, "password", []byte("salt"), 4096, 8)
		},
		func(key []byte, err error) { // on the loop
			fmt.Printf("%x %v\n", key, err)
		})
	if err == nil {
		err = loop.Run(ctx)
	}
	fmt.Println(err)
	// Output:
	// c5e478d59288c841 <nil>
	// <nil>
}

// Wait for a file to appear.
func ExampleStat() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "ready")

	var watcher eddy.Stat
	watcher.Init(loop, func(_, current eddy.FileState) {
		if current.Err == nil {
			fmt.Println(current.Info.Name(), "has appeared")
			watcher.Stop()
		}
	})
	if err := watcher.Start(path, 100*time.Millisecond); err != nil {
		panic(err)
	}

	if err := os.WriteFile(path, nil, 0o600); err != nil {
		panic(err)
	}
	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output: ready has appeared
}
