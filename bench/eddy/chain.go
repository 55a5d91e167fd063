package main

import (
	"context"
	"time"

	"golang.org/x/sys/unix"

	"example.com/eddy"
	"example.com/eddy/bench/turn"
)

// chain is libevent's classic benchmark. A hundred bytes travel along a ring of socket pairs: each
// pair's watcher reads one and writes it to the next pair.
//
// Through eddy.FD the callbacks make the same system calls as those in C.
func chain() {
	const active, reads = 100, 10_000
	type link struct {
		io   eddy.IO
		ends [2]int
	}
	loop, links := newLoop(), make([]link, turn.Arg(2))
	var unsent, unread int
	in, out := make([]byte, 1), []byte("e")
	sendTo := func(l *link) {
		n, _ := eddy.FD(l.ends[1]).Write(out)
		require(n == 1, "send failed")
		unsent--
	}
	for i := range links {
		l, next := &links[i], &links[(i+1)%len(links)]
		l.ends = turn.Must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0))
		l.io.Init(loop, func(eddy.Events) {
			n, _ := eddy.FD(l.ends[0]).Read(in)
			require(n == 1 && in[0] == 'e', "wrong byte")
			unread--
			if unsent > 0 {
				sendTo(next)
			}
		})
		turn.Check(l.io.Start(l.ends[0], eddy.Read))
		if turn.Arg(3) != 0 {
			l.io.SetTimeout(10*time.Minute + time.Duration(i*7919%1000)*time.Millisecond)
		}
	}
	turn.Serve(func() turn.Result {
		return turn.Time(reads, func() {
			unsent, unread = reads, reads
			for i := range active {
				sendTo(&links[i*(len(links)/active)])
			}
			for unread > 0 {
				turn.Check(loop.RunOnce(context.Background()))
			}
		})
	})
}
