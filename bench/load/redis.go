package main

import (
	"encoding/csv"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"example.com/eddy/bench/turn"
)

// runRedisBenchmark gives each turn to redis-benchmark, with its 50 clients and 10,000 random keys.
// That fails on an error reply but looks no closer, so each turn ends by reading a key back.
func runRedisBenchmark(port int, command string, pipeline int) {
	redis := func(tool string, args ...string) string {
		cmd := exec.Command(tool, append([]string{"-h", "127.0.0.1", "-p", strconv.Itoa(port)}, args...)...)
		var complaint strings.Builder
		cmd.Stderr = &complaint
		out, err := cmd.Output()
		if err != nil {
			log.Fatalf("%s: %v: %s", tool, err, &complaint)
		}
		return string(out)
	}
	run := func(command string, requests, pipeline int) turn.Result {
		out := redis("redis-benchmark", "--csv", "-r", "10000", "-t", command, "-n", strconv.Itoa(requests), "-P", strconv.Itoa(pipeline))
		rows := turn.Must(csv.NewReader(strings.NewReader(out)).ReadAll())
		rate := turn.Must(strconv.ParseFloat(rows[1][1], 64))
		return turn.Result{Ops: requests, Elapsed: time.Duration(float64(requests) / rate * float64(time.Second))}
	}
	run("set", 200_000, 100) // after which every key is all but sure to be there
	get := func() string { return redis("redis-cli", "get", "key:000000000042") }
	want := get()
	requests := turn.Must(strconv.Atoi(os.Getenv("TURN_MILLIS"))) * 100 * min(pipeline, 8)
	turn.Serve(func() turn.Result {
		result := run(command, requests, pipeline)
		if got := get(); got != want || len(got) != len("xxx\n") {
			log.Fatalf("a key holds %q, and held %q", got, want)
		}
		return result
	})
}
