package main

import (
	"errors"
	"io/fs"
	"time"

	"example.com/eddy"
)

const (
	poll     = 200 * time.Millisecond // for systems whose kernel does not report changes
	debounce = 100 * time.Millisecond // an editor takes several steps to save a file
)

// watchFile calls changed shortly after each change to the file at path, which need not exist yet.
func watchFile(loop *eddy.Loop, path string, changed func()) error {
	saved, stat := new(eddy.Timer), new(eddy.Stat)
	saved.Init(loop, changed)
	saved.SetKeepLoopAlive(false)
	stat.Init(loop, func(_, _ eddy.FileState) { saved.Start(debounce) })
	stat.SetKeepLoopAlive(false)
	if err := stat.Start(path, poll); err != nil {
		return err
	}
	if err := stat.State().Err; !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
