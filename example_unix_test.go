//go:build unix

package eddy_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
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

// Learn of a command's end without a goroutine that waits for it.
func ExampleChild() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	cmd := exec.Command("sh", "-c", "exit 3")
	if err := cmd.Start(); err != nil {
		panic(err)
	}

	var watcher eddy.Child
	watcher.Init(loop, func(status eddy.ChildStatus) {
		fmt.Println("exit code", status.ExitCode)
		fmt.Println("Wait says:", cmd.Wait()) // returns at once, and releases the process
	})
	if err := watcher.Start(cmd.Process); err != nil {
		panic(err)
	}

	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output:
	// exit code 3
	// Wait says: exit status 3
}

// Act on SIGHUP. The callback runs on the loop, so it may touch anything that lives there.
func ExampleSignal() {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		panic(err)
	}
	defer loop.Close()

	var watcher eddy.Signal
	watcher.Init(loop, func(sig os.Signal) {
		fmt.Println("reloading after", sig)
		watcher.Stop()
	})
	if err := watcher.Start(syscall.SIGHUP); err != nil {
		panic(err)
	}

	if err := syscall.Kill(os.Getpid(), syscall.SIGHUP); err != nil {
		panic(err)
	}
	if err := loop.Run(context.Background()); err != nil {
		panic(err)
	}
	// Output: reloading after hangup
}
