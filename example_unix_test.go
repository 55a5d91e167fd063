//go:build unix

package eddy_test

import (
	"context"
	"fmt"
	"os"
	"time"

	"example.com/eddy"
)

// Wait for a pipe to have something to read, for a second at most.
func ExampleIO() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	r, w, err := os.Pipe()
	if err != nil {
		panic(err)
	}
	defer r.Close()
	defer w.Close()

	var watcher eddy.IO
	watcher.Init(loop, func(events eddy.Events) {
		if events&eddy.Read == 0 {
			fmt.Println("gave up:", events)
			return
		}
		var text [64]byte
		n, err := r.Read(text[:])
		fmt.Printf("%q %v\n", text[:n], err)
	})
	watcher.SetTimeout(time.Second)
	if err := watcher.Start(int(r.Fd()), eddy.Read|eddy.Once); err != nil {
		panic(err)
	}

	fmt.Fprint(w, "hello")
	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output: "hello" <nil>
}

// Give a whole set of watchers a low priority, by putting them on a loop of their own.
func ExampleEmbed() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	background, err := eddy.New(eddy.Config{Require: eddy.Embeddable})
	if err != nil {
		panic(err)
	}
	defer background.Close()

	var embed eddy.Embed
	embed.Init(loop, nil)
	embed.SetPriority(eddy.MinPriority)
	if err := embed.Start(background); err != nil {
		panic(err)
	}
	background.After(0, func() {
		fmt.Println("background")
		embed.Stop()
	})
	loop.After(0, func() { fmt.Println("foreground") })

	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// foreground
	// background
}
