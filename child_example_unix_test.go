//go:build unix

package eddy_test

import (
	"context"
	"fmt"
	"os/exec"

	"example.com/eddy"
)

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
