// Command bench compares Eddy with its peers on loopback. It needs Linux and two idle cores.
//
//	go run -C bench .             every workload; rewrites the results in docs
//	go run -C bench . echo-64 kv  the workloads whose names begin so; only prints
//	go run -C bench . http        all those of HTTP
//	go run -C bench . ws          all those of WebSocket
//	go run -C bench . -list
//
// One run of a workload can differ from the next by 40%. So all contenders stay alive and take short
// turns, and a ratio is the median of the ratios within each round. The first peer runs twice: its
// ratio to itself is the control, which shows how far the others can be trusted.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

var (
	list     = flag.Bool("list", false, "list the workloads")
	markdown = flag.Bool("markdown", false, "end by printing the results as the docs have them")
	rounds   = flag.Int("rounds", 0, "run `N` rounds, in place of each workload's own number")
	smoke    = flag.Bool("smoke", false, "only check that everything runs: one small round, and no peer may be missing")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, flag.Args())
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(ctx context.Context, names []string) error {
	chosen, err := choose(names)
	switch {
	case err != nil:
		return err
	case *rounds < 0:
		return errors.New("-rounds must not be negative")
	case *list:
		for _, w := range chosen {
			fmt.Printf("%-25s %s\n", w.name, w.title)
		}
		return nil
	}
	ws, err := newWorkspace(ctx)
	if err != nil {
		return err
	}
	defer os.RemoveAll(ws.dir)

	var outcomes []outcome
	for i, w := range chosen {
		log.Printf("[%d/%d] %s", i+1, len(chosen), w.title)
		if *smoke {
			w = w.shrunk()
		}
		o, err := ws.compare(w)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		fmt.Print(o.details())
		outcomes = append(outcomes, o)
	}
	if *markdown {
		fmt.Printf("\n%s\n\n%s", ws.describe(), tables(outcomes))
	}
	switch {
	case *smoke && len(ws.missing) > 0:
		return errors.New("a peer is missing")
	case *smoke:
		return publish(ws.dir, ws.describe(), outcomes)
	case len(names) > 0 || len(ws.missing) > 0:
		log.Print("The docs stay as they are: only a run of every workload and peer rewrites them.")
		return nil
	}
	return publish(docs, ws.describe(), outcomes)
}

func choose(prefixes []string) ([]workload, error) {
	all := workloads()
	for _, prefix := range prefixes {
		if !slices.ContainsFunc(all, func(w workload) bool { return w.matches(prefix) }) {
			return nil, fmt.Errorf("no workload's name begins with %q (see -list)", prefix)
		}
	}
	return slices.DeleteFunc(all, func(w workload) bool {
		return len(prefixes) > 0 && !slices.ContainsFunc(prefixes, w.matches)
	}), nil
}

func (w workload) matches(prefix string) bool {
	return strings.HasPrefix(w.name, strings.ToLower(prefix))
}
