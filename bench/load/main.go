// Command load is a client for a server on loopback. It checks every byte that comes back,
// and polls without sleeping, so that its own wake-ups are no part of the measure.
//
//	load echo|tls PORT CONNS SIZE [IDLE_CONNS]
//	load proxy PORT CONNS SIZE UPSTREAM_PORT
//	load churn PORT CONNS
//	load udp|udp-runs PORT
//	load hold|hold-tls|hold-silent PORT CONNS
//	load redis PORT COMMAND PIPELINE
//	load http PORT CONNS PAGE PIPELINE
//	load allocations PORT CONNS PAGE
//	load gateway PORT CONNS PAGE UPSTREAM_PORT
//	load hold-http PORT CONNS
//	load ws PORT CONNS SIZE binary|ascii|unicode BATCH
//	load hold-ws|hold-ws-deflate PORT CONNS
//	load room PORT MEMBERS SIZE BURST
//	load origin PORT CONNS
//
// The last is a server, for a client that is measured.
package main

import (
	"log"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"example.com/eddy/bench/turn"
)

const stallTimeout = 20 * time.Second

func main() {
	switch mode, port := os.Args[1], turn.Arg(2); mode {
	case "echo", "tls":
		if len(os.Args) > 5 {
			for range turn.Arg(5) {
				dialEcho(port, false)
			}
		}
		pingPong(turn.Arg(3), plainMessages(turn.Arg(4)), 1, func() (*end, *end) {
			e := dialEcho(port, mode == "tls")
			return e, e
		})
	case "proxy":
		upstream := listen(turn.Arg(5))
		pingPong(turn.Arg(3), plainMessages(turn.Arg(4)), 1, func() (*end, *end) { return dialThrough(port, upstream) })
	case "churn":
		churn(port, turn.Arg(3))
	case "udp":
		singles.pingPong(port)
	case "udp-runs":
		runs.pingPong(port)
	case "hold", "hold-tls":
		turn.Hold(turn.Arg(3), func() { dialEcho(port, mode == "hold-tls") })
	case "hold-silent":
		turn.Hold(turn.Arg(3), func() { connect(unix.SOCK_STREAM, port) })
	case "redis":
		runRedisBenchmark(port, os.Args[3], turn.Arg(4))
	case "http":
		turn.Serve(newHTTPLoad(newPage(os.Args[4]), turn.Arg(5)).connect(port, turn.Arg(3)).takeTurn)
	case "allocations":
		newHTTPLoad(newPage(os.Args[4]), 1).connect(port, turn.Arg(3)).countAllocations(port)
	case "gateway":
		l := newHTTPLoad(newPage(os.Args[4]).upstream(), 1).connect(port, turn.Arg(3))
		l.origin = newOrigin(turn.Arg(5), l.page)
		turn.Serve(l.takeTurn)
	case "hold-http":
		l := newHTTPLoad(newPage("hello"), 1)
		turn.Hold(turn.Arg(3), func() { l.hold(port) })
	case "ws":
		pingPong(turn.Arg(3), framedMessages(os.Args[5], turn.Arg(4), turn.Arg(6)), turn.Arg(6), func() (*end, *end) {
			e := dialWebSocket(port, "/ws", false)
			e.blocking = false
			return e, e
		})
	case "hold-ws", "hold-ws-deflate":
		turn.Hold(turn.Arg(3), holdWebSocket(port, mode == "hold-ws-deflate"))
	case "room":
		turn.Serve(joinRoom(port, turn.Arg(3), turn.Arg(4), turn.Arg(5)).takeTurn)
	case "origin":
		newOrigin(port, newPage("hello")).paceClient(turn.Arg(3))
	default:
		log.Fatalf("no mode %q", mode)
	}
}

// A stopwatch times a turn and the operations in it.
type stopwatch struct {
	began   time.Time
	length  time.Duration
	samples []time.Duration
}

func (w *stopwatch) start() {
	if w.length == 0 {
		w.length = time.Duration(turn.Must(strconv.Atoi(os.Getenv("TURN_MILLIS")))) * time.Millisecond
	}
	w.began, w.samples = time.Now(), w.samples[:0]
}

func (w *stopwatch) now() time.Duration { return time.Since(w.began) }

// lap records an operation that has just ended. It returns the time, and whether to begin another.
func (w *stopwatch) lap(began time.Duration) (now time.Duration, more bool) {
	now = w.now()
	w.samples = append(w.samples, now-began)
	return now, now < w.length
}

func (w *stopwatch) checkStall() {
	if w.now() > stallTimeout {
		log.Fatal("the server has stalled")
	}
}

func (w *stopwatch) result() turn.Result {
	elapsed, n := w.now(), len(w.samples)
	slices.Sort(w.samples)
	return turn.Result{Ops: n, Elapsed: elapsed, P50: w.samples[n/2], P99: w.samples[n*99/100]}
}
