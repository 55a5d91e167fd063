// Proxy forwards TCP connections to another address, and logs a line for each when it ends.
//
// It has no code for slow readers, half-closes or resets: [stream.StartRelay] passes them on, both ways.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"time"

	"example.com/eddy"
	"example.com/eddy/examples/internal/cli"
	"example.com/eddy/stream"
)

var (
	addr  = flag.String("addr", "127.0.0.1:7008", "listen on `HOST:PORT`")
	to    = flag.String("to", "", "connect each client to `HOST:PORT`")
	idle  = flag.Duration("idle", 0, "reset a connection that has moved no byte for this `DURATION`")
	rate  = flag.Int("rate", 0, "limit each direction of each connection to `BYTES_PER_SECOND`")
	loops = flag.Int("loops", 1, "run `N` loops, or with 0 one for each core")
)

func main() { cli.Main("proxy", run) }

func run() error {
	switch {
	case !dialable(*to):
		return cli.Usagef("-to needs HOST:PORT, not %q", *to)
	case *idle < 0:
		return cli.Usagef("-idle must not be negative")
	case *rate < 0:
		return cli.Usagef("-rate must not be negative")
	case *loops < 0:
		return cli.Usagef("-loops must not be negative")
	}
	group, err := eddy.NewGroup(*loops, eddy.Config{})
	if err != nil {
		return err
	}
	defer group.Close()
	listen := stream.ListenConfig{OnError: func(err error) { log.Print(err) }}
	srv, err := stream.ListenGroup(group, "tcp", *addr, stream.ServerConfig{Listen: listen})
	if err != nil {
		return err
	}
	srv.Serve(func(client *stream.Stream) {
		if err := relay(client); err != nil {
			log.Print(err)
			client.Abort(err)
		}
	})
	return cli.Serve(group, srv)
}

// relay joins a client to a new upstream connection. What it sends meanwhile waits for the dial.
func relay(client *stream.Stream) error {
	upstream, err := stream.Dial(context.Background(), client.Loop(), "tcp", *to, stream.DialConfig{})
	if err != nil {
		return err
	}
	stream.StartRelay(client, upstream, stream.RelayConfig{Done: func(stats stream.RelayStats) { report(client, stats) }})
	client.SetTimeouts(stream.Timeouts{Idle: *idle})
	if *rate == 0 {
		return nil
	}
	limit := smoothRate(*rate)
	return errors.Join(client.SetRate(stream.Reading, limit), upstream.SetRate(stream.Reading, limit))
}

// report logs how a connection ended, the bytes that went up and down, and which side failed, if any.
func report(client *stream.Stream, stats stream.RelayStats) {
	facts := fmt.Sprintf("client=%v up=%d down=%d", client.RemoteAddr(), stats.AToB, stats.BToA)
	switch {
	case stats.Err == nil:
		log.Printf("closed: %s", facts)
	case stats.Failed == nil: // the proxy is shutting down
		log.Printf("%v: %s", stats.Err, facts)
	case stats.Failed == client:
		log.Printf("%v: %s failed=client", stats.Err, facts)
	default:
		log.Printf("%v: %s failed=upstream", stats.Err, facts)
	}
}

// smoothRate spreads a second's bytes over about 50 ticks, so that they flow and do not come in bursts.
func smoothRate(perSecond int) stream.Rate {
	bytes := max(perSecond/50, 1)
	return stream.Rate{Bytes: bytes, Tick: time.Duration(float64(time.Second) * float64(bytes) / float64(perSecond))}
}

func dialable(address string) bool {
	_, service, err := net.SplitHostPort(address)
	port, _ := net.LookupPort("tcp", service)
	return err == nil && port > 0
}
