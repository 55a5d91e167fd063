package main

import (
	"os"
	"time"

	"example.com/eddy/bench/turn"
)

// A driver keeps connections busy, each with one operation at a time.
type driver struct {
	stopwatch
	conns int
	begin func(conn int)

	// poll moves the operations on, and calls ended for each that is over.
	poll func(ended func(conn int))
}

// takeTurn goes as fast as it can. If PACED is set that only finds the top rate, and the result is for 70% of it.
func (d *driver) takeTurn() turn.Result {
	top := d.flatOut()
	if os.Getenv("PACED") == "" {
		return top
	}
	return d.paced(top.Elapsed * 100 / 70 / time.Duration(top.Ops))
}

func (d *driver) flatOut() turn.Result {
	began, open := make([]time.Duration, d.conns), d.conns
	ended := func(conn int) {
		var more bool
		if began[conn], more = d.lap(began[conn]); more {
			d.begin(conn)
		} else {
			open--
		}
	}
	d.start()
	for conn := range began {
		began[conn] = d.now()
		d.begin(conn)
	}
	for open > 0 {
		d.poll(ended)
	}
	return d.result()
}

// paced times each operation from when it was due, so that a stall counts against all that it holds up.
func (d *driver) paced(interval time.Duration) turn.Result {
	due, idle := make([]time.Duration, d.conns), make(chan int, d.conns)
	for conn := range due {
		idle <- conn
	}
	ended := func(conn int) {
		d.lap(due[conn])
		idle <- conn
	}
	d.start()
	for next := time.Duration(0); next < d.length || len(idle) < d.conns; d.poll(ended) {
		for now := d.now(); next <= now && next < d.length && len(idle) > 0; next += interval {
			conn := <-idle
			due[conn] = next
			d.begin(conn)
		}
	}
	return d.result()
}
