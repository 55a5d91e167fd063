//go:build unix

package eddy_test

import (
	"context"
	"fmt"
	"os"
	"syscall"

	"example.com/eddy"
)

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
