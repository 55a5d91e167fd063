//go:build unix

package eddy_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"example.com/eddy"
)

// Read a pipe to its end, and never block the loop.
func ExampleFD() {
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
	go func() {
		defer w.Close()
		fmt.Fprintln(w, "hello")
	}()

	var watcher eddy.IO
	watcher.Init(loop, func(eddy.Events) {
		var text [64]byte
		switch n, err := eddy.FD(watcher.FD()).Read(text[:]); {
		case err == nil:
			fmt.Printf("%q\n", text[:n])
		case errors.Is(err, eddy.ErrWouldBlock): // readiness is a hint: wait for the next callback
		default:
			fmt.Println("clean end:", errors.Is(err, io.EOF))
			watcher.Stop()
		}
	})
	if err := watcher.Start(int(r.Fd()), eddy.Read); err != nil {
		panic(err)
	}

	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// "hello\n"
	// clean end: true
}
