package eddy_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"example.com/eddy"
)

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
