package eddy

import (
	"cmp"
	"errors"
	"time"
)

// Config holds a loop's settings. The zero value is the right one for most programs.
type Config struct {
	// Backend selects one of [Backends] by name, in any letter case. If it is empty the loop uses the
	// backend named by the environment variable EDDY_BACKEND, if Exclude and Require allow that, and
	// otherwise the best that they allow. If none qualifies, the error matches [errors.ErrUnsupported].
	Backend string

	// Exclude names backends not to use. It may name those of other systems.
	Exclude []string

	// Require is the features that the backend must have.
	Require Features

	// Spin is how long the loop keeps polling before it goes to sleep. Spinning lowers latency, but keeps
	// a core busy.
	Spin time.Duration

	// MaxPosts is how many posted functions may wait. A function counts until the iteration that runs it
	// has finished its batch of posts. The default is 1,048,576.
	MaxPosts int

	// MaxBatch is how many posted functions, and how many fed watchers of each priority, run in
	// one iteration. The rest keep their order and run after the next poll. The default is 1,024.
	MaxBatch int

	// Budget bounds the callbacks between one poll and the next. By default all that are pending run.
	Budget Budget

	// CollectIO makes a loop with nothing else to do poll no more often than this, so that each poll
	// finds more. Descriptors, posts and requests to stop wait that much longer; timers do not.
	CollectIO time.Duration

	// CollectTimers is the least time for which the loop goes to sleep, so that timers which are due
	// close together share one wake-up. They may be that much late; descriptors and posts are not.
	CollectTimers time.Duration

	// OnPanic, if set, is called with a callback's panic, and the loop continues. Without it a panic
	// propagates out of Run, and the loop can be run again or closed.
	OnPanic func(*PanicError)

	// Debug makes a call panic if it is restricted to the loop's goroutine and comes from another during
	// a run, or if it waits for the loop and comes from the loop. It adds a small cost to each call.
	// Methods that only return a field, such as Active, may go unchecked.
	Debug bool
}

func (c Config) withDefaults() (Config, error) {
	if c.Spin < 0 || c.MaxPosts < 0 || c.MaxBatch < 0 {
		return c, errors.New("eddy: Config.Spin, MaxPosts and MaxBatch must not be negative")
	}
	if c.CollectIO < 0 || c.CollectTimers < 0 {
		return c, errors.New("eddy: Config.CollectIO and CollectTimers must not be negative")
	}
	if b := c.Budget; b.Callbacks < 0 || b.Time < 0 || b.UpTo < MinPriority || b.UpTo > MaxPriority {
		return c, errors.New("eddy: Config.Budget must have no negative limit, and a priority in range")
	}
	c.MaxPosts = cmp.Or(c.MaxPosts, 1<<20)
	c.MaxBatch = cmp.Or(c.MaxBatch, 1<<10)
	return c, nil
}
