package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"example.com/eddy"
)

const (
	poll     = 200 * time.Millisecond // for where the kernel tells of no change
	settle   = 100 * time.Millisecond // an editor takes several steps to save a file
	maxLinks = 40                     // links may form a circle
)

// A name is one on the way to the file. A Stat does not follow a symbolic link, but an editor does,
// so each link has another name behind it.
type name struct {
	stat   eddy.Stat
	path   string
	depth  int
	target *name
	saved  *eddy.Timer
}

// watchFile calls changed shortly after each change to the file at path, which need not exist yet.
func watchFile(loop *eddy.Loop, path string, changed func()) error {
	n := &name{path: path, saved: new(eddy.Timer)}
	n.saved.Init(loop, changed)
	n.saved.SetKeepLoopAlive(false)
	if err := n.start(); err != nil {
		return err
	}
	if err := n.stat.State().Err; !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (n *name) start() error {
	n.stat.Init(n.saved.Loop(), func(previous, current eddy.FileState) {
		if current.ModifiedSince(previous) { // the command itself may have read it
			n.follow()
			n.saved.Start(settle)
		}
	})
	n.stat.SetKeepLoopAlive(false)
	if err := n.stat.Start(n.path, poll); err != nil {
		return err
	}
	n.follow()
	return nil
}

// follow watches what the name leads to now, if it is a link.
func (n *name) follow() {
	for ; n.target != nil; n.target = n.target.target {
		n.target.stat.Stop()
	}
	to, err := os.Readlink(n.path)
	if err != nil || n.depth == maxLinks {
		return
	}
	if !filepath.IsAbs(to) {
		dir, _ := filepath.Split(n.path)
		to = dir + to // Join would take a ".." for the way back
	}
	n.target = &name{path: to, depth: n.depth + 1, saved: n.saved}
	_ = n.target.start() // no link holds a path that Start refuses
}
