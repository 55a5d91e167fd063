// Command features times each of Eddy's features beside what a program would otherwise write with the
// standard library, and prints a Markdown table. It needs a Unix system.
//
//	go run -C bench ./features                         every row
//	go run -C bench ./features frame tls/echo          the rows whose names begin so
//	go run -C bench ./features -profile cpu.out pair   profile Eddy's side of those
//
// Both sides of a row stay alive and take short turns, and a ratio is the median of those within each round.
// The other end of each connection is in a second process, and is the same for both sides. A wrong result
// or an error panics.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"example.com/eddy/internal/testing/assert"
)

var (
	profile  = flag.String("profile", "", "run only Eddy's side, and write a CPU profile to `FILE`")
	standard = flag.Bool("standard", false, "profile the standard library's side instead")
	procs    = flag.Int("procs", 1, "give both sides a GOMAXPROCS of `N`; the standard one can use them all, and Eddy has one loop")
	rounds   = flag.Int("rounds", 15, "run `N` rounds")
	smoke    = flag.Bool("smoke", false, "only check that everything runs")
	isPeer   = flag.Bool("peer", false, "be the other end of the connections; the program passes this to itself")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if *rounds < 1 || *procs < 1 {
		log.Fatal("features: -rounds and -procs must be positive")
	}
	runtime.GOMAXPROCS(*procs)
	if *isPeer {
		bePeer()
		return
	}
	rows := allRows()
	if flag.NArg() > 0 {
		rows = slices.DeleteFunc(rows, func(r row) bool {
			return !slices.ContainsFunc(flag.Args(), func(prefix string) bool { return strings.HasPrefix(r.name, prefix) })
		})
	}
	if len(rows) == 0 {
		log.Fatal("features: no row's name begins so")
	}
	p := startPeer()
	defer p.stop()
	switch {
	case *smoke:
		for _, r := range rows {
			r.check(p)
		}
		fmt.Println(len(rows), "rows ran")
	case *profile != "":
		writeProfile(p, rows)
	default:
		fmt.Print(tableHead)
		for _, r := range rows {
			fmt.Print(r.compare(p, *rounds))
		}
	}
}

func allRows() []row {
	return slices.Concat(bufferRows(), frameRows(), streamRows(), offLoopRows(), dialRows(), tlsRows(),
		processRows(), httpRows(), httpClientRows(), webSocketRows())
}

func writeProfile(p *peer, rows []row) {
	file := assert.Must(os.Create(*profile))
	defer file.Close()
	must(pprof.StartCPUProfile(file))
	defer pprof.StopCPUProfile()
	for _, r := range rows {
		chosen := r.eddy
		if *standard {
			chosen = r.standard
		}
		p.within(r.name, func(t *trial) {
			run := chosen(t)
			n := calibrate(run)
			for began := time.Now(); time.Since(began) < 3*time.Second; {
				run(n)
			}
		})
	}
}
