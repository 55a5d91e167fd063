// Package turn is the protocol by which the benchmark has a program run its timed turns.
//
// The program prints "ready" once it is set up. For each line on its standard input it then takes one
// turn, and prints a [Result] as five numbers. It ends with its input.
package turn

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"log"
	"os"
	"runtime"
	"strconv"
	"time"
)

// A Result is what one turn got done.
type Result struct {
	Ops      int
	Elapsed  time.Duration
	P50, P99 time.Duration // of one operation; zero if not measured

	Allocations int // by the server; zero if not measured
}

// Times returns r with each of its operations counted as n.
func (r Result) Times(n int) Result {
	r.Ops *= n
	return r
}

// Serve takes turns until standard input ends.
func Serve(take func() Result) {
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		r := take()
		fmt.Printf("%d %d %d %d %d\n", r.Ops, r.Elapsed, r.P50, r.P99, r.Allocations)
	}
}

// Parse reads a line that Serve printed.
func Parse(line string) (r Result, err error) {
	_, err = fmt.Sscanf(line, "%d %d %d %d %d", &r.Ops, &r.Elapsed, &r.P50, &r.P99, &r.Allocations)
	return r, err
}

// Time returns the result of work, which does ops operations.
func Time(ops int, work func()) Result {
	began := time.Now()
	work()
	return Result{Ops: ops, Elapsed: time.Since(began)}
}

// Check ends the program if err is not nil.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Must returns value, or ends the program if err is not nil.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}

// Arg returns the program's i'th argument, which is a number.
func Arg(i int) int { return Must(strconv.Atoi(os.Args[i])) }

// OccupyEveryP starts goroutines that compute for ever.
func OccupyEveryP() {
	for range runtime.GOMAXPROCS(0) {
		go func() {
			for sum := [sha256.Size]byte{}; ; {
				sum = sha256.Sum256(sum[:])
			}
		}()
	}
}

// Hold is Serve for a measure of memory. The first turn adds a quarter of count things, which pay for
// the fixed costs, and the second adds the rest.
func Hold(count int, add func()) {
	shares := []int{count / 4, count - count/4}
	Serve(func() Result {
		n := shares[0]
		shares = shares[1:]
		return Time(n, func() {
			for range n {
				add()
			}
		})
	})
}
