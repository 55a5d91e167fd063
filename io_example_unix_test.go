//go:build unix

package eddy_test

import (
	"context"
	"fmt"
	"os"

	"example.com/eddy"
)

// A watcher starts on a file without asking for its descriptor, which would make that blocking.
func ExampleIO_StartConn() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()
	r, w, err := os.Pipe()
	if err != nil {
		panic(err)
	}
	defer w.Close()

	var watcher eddy.IO
	watcher.Init(loop, func(events eddy.Events) {
		fmt.Println(events)
		r.Close()
	})
	if err := watcher.StartConn(r, eddy.Read|eddy.Once); err != nil {
		panic(err)
	}
	fmt.Fprint(w, "hello")
	fmt.Println(loop.Run(context.Background()))
	// Output:
	// Read
	// <nil>
}
