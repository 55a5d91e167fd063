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
