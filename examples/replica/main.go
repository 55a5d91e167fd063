// Replica keeps a log on three servers: a primary and two backups.
//
//	replica -addr 127.0.0.1:7001 -file b1.log
//	replica -addr 127.0.0.1:7002 -file b2.log
//	replica -addr 127.0.0.1:7000 -file p.log -backups 127.0.0.1:7001,127.0.0.1:7002
//
// A client sends the primary lines such as "alice-1 deposit 5", whose first word is an ID of its own choosing.
// The answer is the entry's position, once a majority of the servers has it on disk. A client that gets no answer
// sends the line again, and the ID keeps it from being added twice.
//
// The servers take only a loop and a log, so that the tests can run the same code in a simulation.
package main

import (
	"errors"
	"flag"
	"log"
	"net"
	"strings"

	"example.com/eddy"
	"example.com/eddy/examples/internal/cli"
	"example.com/eddy/stream"
)

var (
	addr    = flag.String("addr", "127.0.0.1:7000", "listen on `HOST:PORT`")
	file    = flag.String("file", "", "keep the log in this `FILE`")
	backups = flag.String("backups", "", "be the primary, with backups at `HOST:PORT,...`; without this, be a backup")
)

func main() { cli.Main("replica", run) }

func run() (err error) {
	if *file == "" {
		return cli.Usagef("-file is required")
	}
	var addresses []string
	if *backups != "" {
		addresses = strings.Split(*backups, ",")
	}
	for _, address := range addresses {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return cli.Usagef("-backups: %w", err)
		}
	}
	entries, err := openFileLog(*file)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, entries.file.Close()) }()
	group, err := eddy.NewGroup(1, eddy.Config{})
	if err != nil {
		return err
	}
	defer group.Close()
	var srv *stream.Server
	if loop := group.Loops()[0]; addresses == nil {
		srv, err = startBackup(loop, *addr, entries, log.Printf)
	} else {
		srv, err = startPrimary(loop, *addr, addresses, entries, log.Printf)
	}
	if err != nil {
		return err
	}
	return cli.Serve(group, srv)
}
