package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A workload is one row of the results.
type workload struct {
	name, title string
	load        string      // what talks to the contenders; without one they take the turns themselves
	contenders  []contender // Eddy first
	kind        kind
	rounds      int           // 60 if zero
	turn        time.Duration // of the load; 30 ms if zero
}

// A contender is a command. PORT and UPSTREAM in it stand for free ports.
type contender struct{ name, command string }

type kind int

const (
	speed       kind = iota // on one core, with the load on another
	everyCore               // speed, with no pinning
	computing               // speed, of servers that also compute all the time, and so are stopped between turns
	clientSpeed             // speed, of clients, whose load is a server
	fanOut                  // speed, in deliveries, with the delay until the last member has a message
	latency                 // of operations that come at 70% of the top rate
	allocating              // allocations for each operation
	memoryUsed              // resident bytes for each operation
)

// A cost is a figure for each operation that needs no peer beside it, and of which less is better.
type cost struct {
	name, unit string
	of         measure
}

// costs has the kinds that do not measure speed.
var costs = map[kind]cost{
	memoryUsed: {"Resident bytes", "B", bytesPerOp},
	allocating: {"Allocations", "allocations", allocationsPerOp},
}

func (w workload) isTimed() bool { return costs[w.kind].of == nil }

var (
	echo       = contender{"Eddy", "echo -addr 127.0.0.1:PORT"}
	echoTLS    = contender{"Eddy", echo.command + " -cert cert.pem -key key.pem"}
	echoWrite  = contender{"Eddy", "eddy echo-write PORT"}
	libev      = contender{"libev", "echo_libev PORT"}
	netTLS     = contender{"crypto/tls", "peers net-tls PORT cert.pem key.pem"}
	cPeers     = []contender{libev, {"libuv", "echo_libuv PORT"}, {"libevent", "echo_libevent PORT"}}
	goPeers    = []contender{{"gnet", "peers gnet PORT"}, {"nbio", "peers nbio PORT"}, {"netpoll", "peers netpoll PORT"}, {"net", "peers net PORT"}}
	udpServers = []contender{{"Eddy", "udpecho -addr 127.0.0.1:PORT"}, {"net", "peers net-udp PORT"}}
	allServers = slices.Concat([]contender{echo}, cPeers, goPeers)
)

// shrunk returns w with a tenth of its connections, timers and bytes, and the shortest turns.
func (w workload) shrunk() workload {
	large := regexp.MustCompile(`( \d\d+0)0\b`)
	w.load, w.contenders = large.ReplaceAllString(w.load, "$1"), slices.Clone(w.contenders)
	for i, c := range w.contenders {
		w.contenders[i].command = large.ReplaceAllString(c.command, "$1")
	}
	w.rounds, w.turn = 1, 10*time.Millisecond
	return w
}

func workloads() []workload {
	return slices.Concat(echoWorkloads(), programWorkloads(), httpWorkloads(), webSocketWorkloads(), latencyWorkloads(), loopWorkloads(), memoryWorkloads())
}

func echoWorkloads() []workload {
	return []workload{
		{name: "echo-64", title: "Echo, 64 B, 256 connections", load: "load echo PORT 256 64", contenders: allServers},
		{name: "echo-many", title: "Echo, 64 B, 4,000 connections", load: "load echo PORT 4000 64", contenders: allServers, rounds: 40, turn: 90 * time.Millisecond},
		{name: "echo-16k", title: "Echo, 16 KiB, 256 connections", load: "load echo PORT 256 16384", contenders: allServers},
		{name: "echo-write-64", title: "Echo through `Stream.Write`, on a `stream.Server` of one loop, with an idle timeout of a minute, 64 B, 256 connections",
			load: "load echo PORT 256 64", contenders: []contender{echoWrite, libev}},
		{name: "echo-write-16k", title: "The same, 16 KiB", load: "load echo PORT 256 16384", contenders: []contender{echoWrite, libev}},
		{name: "trip-alone", title: "Round trip, one connection", load: "load echo PORT 1 64", contenders: allServers},
		{name: "trip-idle-1500", title: "The same, among 1,500 idle ones", load: "load echo PORT 1 64 1500", contenders: []contender{echo, libev}},
		{name: "trip-idle-15000", title: "The same, among 15,000 idle ones", load: "load echo PORT 1 64 15000", contenders: []contender{echo, libev}},
		{name: "trip-spin", title: "Round trip, Eddy spinning for 50 µs", load: "load echo PORT 1 64", contenders: []contender{{"Eddy", echo.command + " -spin 50us"}, libev}},
		{name: "trip-busy", title: "Round trip, every P busy", load: "load echo PORT 1 64", kind: computing, rounds: 10, turn: 300 * time.Millisecond,
			contenders: []contender{{"Eddy", "eddy echo-busy PORT"}, {"net", "peers net-busy PORT"}}},
		{name: "churn", title: "Connect, one message, close", load: "load churn PORT 32", contenders: allServers},
		{name: "tls", title: "TLS echo, 64 B, 256 connections", load: "load tls PORT 256 64", contenders: []contender{echoTLS, netTLS}},
		{name: "udp", title: "UDP echo, 64 B", load: "load udp PORT", contenders: udpServers},
		{name: "udp-runs", title: "UDP echo, 1,200 B in runs of 32", load: "load udp-runs PORT", contenders: udpServers},
	}
}

// latencyWorkloads are three of the others again, with a few of their peers.
func latencyWorkloads() (list []workload) {
	for _, w := range slices.Concat(echoWorkloads(), httpWorkloads(), webSocketWorkloads()) {
		if peers := map[string][]string{"echo-64": {"libev", "gnet", "net"}, "http-hello": {"fasthttp", "nginx"}, "ws-echo-512": {"gws"}}[w.name]; peers != nil {
			w.name, w.kind, w.rounds, w.turn = "latency-"+w.name, latency, 21, 50*time.Millisecond
			w.contenders = slices.DeleteFunc(slices.Clone(w.contenders), func(c contender) bool { return c.name != "Eddy" && !slices.Contains(peers, c.name) })
			list = append(list, w)
		}
	}
	return list
}

func programWorkloads() (list []workload) {
	stores := []contender{{"Eddy", "kv -addr 127.0.0.1:PORT"}, {"redis-server", "redis-server redis.conf --port PORT"}}
	for _, pipeline := range []int{1, 16} {
		for _, command := range []string{"get", "set"} {
			list = append(list, workload{
				name:  fmt.Sprintf("kv-%s-p%02d", command, pipeline),
				title: fmt.Sprintf("`examples/kv`, %s, pipeline of %d", strings.ToUpper(command), pipeline),
				load:  fmt.Sprintf("load redis PORT %s %d", command, pipeline), contenders: stores, rounds: 25, turn: 200 * time.Millisecond,
			})
		}
	}
	proxies := []contender{{"Eddy", "proxy -addr 127.0.0.1:PORT -to 127.0.0.1:UPSTREAM"}, {"HAProxy", "haproxy -db -f haproxy.cfg"}}
	return append(list,
		workload{name: "proxy-64", title: "`examples/proxy`, 64 B, 64 connections", load: "load proxy PORT 64 64 UPSTREAM", contenders: proxies},
		workload{name: "proxy-bulk", title: "`examples/proxy`, 1 MiB each way, 8 connections", load: "load proxy PORT 8 1048576 UPSTREAM", contenders: proxies})
}

func loopWorkloads() (list []workload) {
	for _, pairs := range []int{1000, 9000} {
		for timeouts, suffix := range []string{"", ", timeouts"} {
			args := fmt.Sprintf(" %d %d", pairs, timeouts)
			list = append(list, workload{
				name:       fmt.Sprint("chain-", pairs, strings.Replace(suffix, ", ", "-", 1)),
				title:      fmt.Sprintf("Chain of %s socket pairs%s", grouped(pairs), suffix),
				contenders: []contender{{"Eddy", "eddy chain" + args}, {"libev", "chain_libev" + args}, {"libevent", "chain_libevent" + args}},
			})
		}
	}
	for _, t := range []struct{ entry, title, peer, command string }{
		{"deadlines", "start, reset and stop by deadline", "libev", "timers_libev deadlines"},
		{"delays", "start, reset and stop by delay", "time.Timer", "eddy go-delays"},
		{"pushes", "a timeout pushed back", "libev", "timers_libev pushes"},
		{"expiry", "expiring", "libev", "timers_libev expiry"},
	} {
		for _, count := range []int{100_000, 1_000_000} {
			list = append(list, workload{
				name: fmt.Sprintf("timers-%s-%dk", t.entry, count/1000), title: grouped(count) + " timers: " + t.title, rounds: 11,
				contenders: []contender{{"Eddy", fmt.Sprint("eddy ", t.entry, " ", count)}, {t.peer, fmt.Sprint(t.command, " ", count)}},
			})
		}
	}
	return append(list,
		workload{name: "posts-1", title: "Posts from 1 goroutine", kind: everyCore, contenders: []contender{{"Eddy", "eddy posts 1"}, {"channel", "eddy channel 1"}}},
		workload{name: "posts-4", title: "Posts from 4 goroutines", kind: everyCore, contenders: []contender{{"Eddy", "eddy posts 4"}, {"channel", "eddy channel 4"}}},
		workload{name: "buffer-6m", title: "A byte through a buffer that grows to 6 MB", rounds: 21, contenders: []contender{{"Eddy", "eddy queue 6000000"}}},
		workload{name: "buffer-60m", title: "The same, to 60 MB", rounds: 21, contenders: []contender{{"Eddy", "eddy queue 60000000"}}})
}

func memoryWorkloads() []workload {
	list := []workload{
		{name: "memory-idle-1500", title: "Idle connection, of 1,500", load: "load hold PORT 1500", contenders: allServers},
		{name: "memory-idle-15000", title: "Idle connection, of 15,000", load: "load hold PORT 15000", contenders: allServers},
		{name: "memory-timeout", title: "The same, on a `stream.Server` with an idle timeout", load: "load hold PORT 15000", contenders: []contender{echoWrite}},
		{name: "memory-tls", title: "Idle TLS connection, of 5,000", load: "load hold-tls PORT 5000", contenders: []contender{echoTLS, netTLS}},
		{name: "memory-tls-silent", title: "TLS client that has sent nothing, of 5,000", load: "load hold-silent PORT 5000", contenders: []contender{echoTLS, netTLS}},
		{name: "memory-timers-100k", title: "Timer, of 100,000", contenders: []contender{{"Eddy", "eddy timers 100000"}}},
		{name: "memory-timers-1000k", title: "Timer, of 1,000,000", contenders: []contender{{"Eddy", "eddy timers 1000000"}}},
		{name: "memory-buffer-6m", title: "Buffered byte, of 6 MB written singly", contenders: []contender{{"Eddy", "eddy bytes 6000000"}}},
		{name: "memory-buffer-60m", title: "Buffered byte, of 60 MB written singly", contenders: []contender{{"Eddy", "eddy bytes 60000000"}}},
	}
	for i := range list {
		list[i].kind = memoryUsed
	}
	return list
}
