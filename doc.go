// Package eddy is an event loop: it waits for descriptors, timers and other goroutines, and runs a
// callback for each event. Buffered connections are in package [example.com/eddy/stream].
//
// # Goroutines
//
// A [Loop] and everything on it belong to one goroutine at a time: during a run, the one that
// called Run. They take no locks. Other goroutines reach the loop through its [Remote]. This holds
// for every call that does not say otherwise.
//
// Callbacks run one at a time, and only inside a run, [Embed.Sweep] or [Loop.Close], never inside
// any other call that the program makes. A callback that blocks holds up the whole loop: give such
// work to a [Pool]. To use more cores, run a [Group] of loops.
//
// # Watchers
//
// A watcher calls your function when an event occurs. It is a plain struct that the caller owns and may
// embed, but must not copy after Init. Every kind has the same lifecycle:
//
//	Init    binds it to a loop and a callback
//	Start   makes it active; on an active watcher it does nothing
//	Feed    queues its callback manually, without starting it
//	Clear   cancels a queued callback and leaves it active
//	Stop    makes it inactive and cancels a queued callback; it is always harmless
//
// Every kind also has these, which "go doc" lists only with -all:
//
//	Active, Pending         report its state
//	Loop                    returns the loop that it was given in Init
//	Priority, SetPriority   get and set its callback's priority
//	SetKeepLoopAlive        sets whether Run may return while it is active
//
// A watcher is active from Start to Stop, and pending while its callback is queued. The two are
// independent: a timer that has just expired is pending but not active. A watcher is queued at
// most once, however many causes it has, and stops being pending just before its callback, which
// may therefore start, stop or discard it.
//
// Closing the loop stops its watchers. To start or feed one afterwards panics, unless the call
// returns an error: that is then [ErrClosed].
//
// The kinds, by what they wait for:
//
//   - a descriptor: [IO]
//   - time: [Timer] for a delay, [Periodic] for the wall clock
//   - the system: [Signal], [Child], [Stat]
//   - another goroutine: [Async]
//   - another loop: [Embed]
//   - the loop itself: [Idle], [Prepare], [Check], [Fork], [Cleanup]
//
// Pending watchers run by [Priority], and within one priority in the order they were queued.
//
// # An iteration
//
//  1. Fork watchers run, if the loop was reinitialised, and then prepare watchers.
//  2. Changes to the events that descriptors are watched for are passed to the kernel.
//  3. The loop polls, and blocks until the next deadline if it has nothing to do.
//  4. It reads the clock and queues what is ready or due: descriptors, timers, sends, posts,
//     embedded loops, periodic watchers and, unless their priority or a higher one is pending, idle
//     watchers.
//  5. Check watchers run.
//  6. The queued callbacks run, as far as [Config.Budget] allows.
//
// # Inspection
//
// [Loop.Watchers] lists what keeps a loop from exiting. [Loop.Meter] shows any goroutine how busy
// it is.
package eddy
