// Command eddy holds Eddy's side of the workloads that no example covers, and beside it the
// standard library's side of those that need no network.
package main

import (
	"log"
	"os"

	"example.com/eddy"
	"example.com/eddy/bench/turn"
)

func main() {
	entry, ok := map[string]func(){
		"echo-busy":    echoBesideBusyGoroutines, // PORT
		"echo-write":   echoThroughWrite,         // PORT
		"http-routes":  httpRoutes,               // PORT
		"http-mounted": httpMounted,              // PORT
		"http-client":  httpClient,               // PORT CONNS
		"chain":        chain,                    // PAIRS TIMEOUTS
		"deadlines":    timersByDeadline,
		"pushes":       timersPushedBack, // COUNT
		"delays":       timersByDelay,    // COUNT
		"go-delays":    goTimersByDelay,  // COUNT
		"expiry":       timersExpiring,   // COUNT
		"timers":       timersHeld,       // COUNT
		"posts":        posts,            // SENDERS
		"channel":      channel,          // SENDERS
		"queue":        bytesQueued,      // COUNT
		"bytes":        bytesHeld,        // COUNT
	}[os.Args[1]]
	if !ok {
		log.Fatalf("no entry %q", os.Args[1])
	}
	entry()
}

func newLoop() *eddy.Loop { return turn.Must(eddy.New(eddy.Config{})) }

func require(ok bool, what string) {
	if !ok {
		log.Fatal(what)
	}
}
