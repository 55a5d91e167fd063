// Package pathwatch holds what differs among systems in watching a path: how attributes compare,
// which file systems are remote, and the kernel's hints that a path may have changed. It also has
// the goroutines that examine paths.
package pathwatch

import (
	"io/fs"
	"os"
	"sync"
)

// A Volume is the file system that holds what a path leads to, or would if the path existed.
type Volume struct {
	ID     uint64
	Remote bool
}

// A FileSystem holds the calls that a test can replace with slow, false or failing ones.
type FileSystem struct {
	Lstat     func(path string) (fs.FileInfo, error)
	Stat      func(path string) (fs.FileInfo, error)
	Locate    func(path string) Volume
	OpenHints func() (*Hints, error)
}

// System is the real file system. Its paths come from [Abs].
var System = FileSystem{identified(os.Lstat), identified(os.Stat), locate, openHints}

// identified makes stat record the file's identity at once. Windows would look it up later, by name.
func identified(stat func(string) (fs.FileInfo, error)) func(string) (fs.FileInfo, error) {
	return func(path string) (fs.FileInfo, error) {
		info, err := stat(path)
		if err == nil {
			os.SameFile(info, info)
		}
		return info, err
	}
}

// A Target is a path for which [Hints] are wanted.
type Target struct {
	Path string
	Hint func() // called by [Hints.Read]

	watches subjectWatches //nolint:unused,nolintlint // only Linux has hints
}

// VolumeQueues is a set of work queues, one for each volume, for jobs that may block. Each runs its jobs in
// order, on a goroutine that ends when the queue is empty. So a file system that hangs holds one
// thread, and delays no other. The zero value is ready, and any goroutine may use it.
type VolumeQueues struct {
	mu      sync.Mutex
	waiting map[Volume][]func() // has a key for each goroutine
}

// Go queues job. It does not block.
func (l *VolumeQueues) Go(v Volume, job func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting == nil {
		l.waiting = make(map[Volume][]func())
	}
	jobs, running := l.waiting[v]
	l.waiting[v] = append(jobs, job)
	if !running {
		go l.work(v)
	}
}

func (l *VolumeQueues) work(v Volume) {
	for jobs := l.take(v); len(jobs) > 0; jobs = l.take(v) {
		for _, job := range jobs {
			job()
		}
	}
}

func (l *VolumeQueues) take(v Volume) []func() {
	l.mu.Lock()
	defer l.mu.Unlock()
	jobs := l.waiting[v]
	l.waiting[v] = nil
	if len(jobs) == 0 {
		delete(l.waiting, v)
	}
	return jobs
}
