package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// A target is a server, as its clients know it.
type target struct {
	role role
	addresses
}

// webClients is the state that all clients of the web servers share.
type webClients struct {
	checker
	tls            *tls.Config
	pace           *time.Ticker // each exchange takes a tick
	surge, restart disturbance

	mu     sync.Mutex
	counts map[string]int
}

func newWebClients(o options, config *tls.Config) *webClients {
	pace := time.NewTicker(time.Second/time.Duration(o.rate) + 1)
	return &webClients{checker: checker{options: o}, tls: config, pace: pace, counts: map[string]int{}}
}

func (c *webClients) count(what string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[what]++
}

func (c *webClients) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	parts := []string{fmt.Sprintf("%d bytes checked", c.checked.Load())}
	for _, what := range slices.Sorted(maps.Keys(c.counts)) {
		parts = append(parts, fmt.Sprintf("%s: %d", what, c.counts[what]))
	}
	return strings.Join(parts, "; ")
}

// awaitTurn reports whether the client is to go on.
func (c *webClients) awaitTurn(ctx context.Context) bool {
	select {
	case <-c.pace.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// An ending is how a client leaves its connection.
type ending string

const (
	closing     ending = "closes"
	resetting   ending = "resets"      // in the middle of an exchange
	halfClosing ending = "half-closes" // before it has read the answer
)

// A visit is one connection of a client.
type visit struct {
	*webClients
	to                           target
	secure, secureUpstream, slow bool

	tcp    *net.TCPConn
	conn   conn
	reader *bufio.Reader

	// These describe the current exchange.
	name             string
	ending           ending // empty unless it is the last
	halfClosed       bool
	surges, restarts int64 // the marks from when it began
}

// run is one client, which makes a connection after another.
func (c *webClients) run(ctx context.Context, to target) error {
	for ctx.Err() == nil {
		v := &visit{webClients: c, to: to, secure: rand.N(3) == 0, secureUpstream: rand.N(3) == 0, slow: rand.N(25) == 0}
		err := v.run(ctx)
		if err == nil {
			continue
		}
		if cause := v.explain(err); cause != "" {
			c.count("failed by " + cause)
			continue
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = fmt.Errorf("stall: nothing moved for %v: %w", c.patience, err)
		}
		return fmt.Errorf("%w (%s, %s, TLS %t, TLS upstream %t, slow %t, ending %q)", err, to.role, v.name, v.secure, v.secureUpstream, v.slow, v.ending)
	}
	return nil
}

func (v *visit) run(ctx context.Context) error {
	v.begin("dial")
	if err := v.dial(); err != nil {
		v.awaitTurn(ctx)
		return err
	}
	defer v.tcp.Close()
	// Each visit has an exchange, so that none is left in a backlog when its surge is over.
	for v.ending == "" {
		if !v.awaitTurn(ctx) && v.name != "dial" {
			return nil
		}
		e := exchanges[rand.N(len(exchanges))]
		if e.last || rand.N(5) == 0 {
			v.ending = []ending{closing, resetting, halfClosing}[rand.N(3)]
		}
		if v.ending == resetting {
			_ = v.tcp.SetLinger(0) // it fails only if the server has reset first
		}
		v.begin(e.name)
		if err := e.run(ctx, v); err != nil {
			return err
		}
		v.count(e.name)
		if v.to.role == gatewayRole {
			v.count("through the gateway")
		}
	}
	v.count(string(v.ending))
	return nil
}

func (v *visit) begin(name string) {
	v.name = name
	if v.tcp == nil || v.to.role == gatewayRole { // only a connection to the gateway outlives a restart
		v.restarts = v.restart.mark()
	}
	v.surges = v.surge.mark()
	v.extendDeadline()
}

func (v *visit) extendDeadline() {
	if v.tcp != nil {
		_ = v.tcp.SetDeadline(time.Now().Add(v.patience))
	}
}

func (v *visit) dial() error {
	address := v.to.Plain
	if v.secure {
		address = v.to.Secure
	}
	raw, err := net.DialTimeout("tcp", address, v.patience)
	if err != nil {
		return err
	}
	v.count("connections")
	v.tcp = raw.(*net.TCPConn)
	v.conn = v.tcp
	if v.secure {
		v.count("with TLS")
		v.conn = tls.Client(fixedDeadline{v.tcp}, v.tls)
	}
	if v.slow {
		v.count("slow")
		v.conn = slowWriter{v.conn}
	}
	v.reader = bufio.NewReader(v.conn)
	return nil
}

// A slowWriter pauses at a random place in each write.
type slowWriter struct{ conn }

func (w slowWriter) Write(p []byte) (int, error) {
	first, err := w.conn.Write(p[:rand.N(len(p)+1)])
	if err != nil {
		return first, err
	}
	time.Sleep(time.Millisecond)
	second, err := w.conn.Write(p[first:])
	return first + second, err
}

// piece returns a random one of at most limit bytes. Most are small, but fewer of a slow client's.
func (v *visit) piece(limit int) piece {
	switch {
	case v.slow && rand.N(3) == 0:
		return randomPiece(limit)
	case rand.N(10) == 0:
		return randomPiece(min(limit, 300<<10))
	}
	return randomPiece(min(limit, maxMessage))
}

// dawdle lets output pile up for a slow client.
func (v *visit) dawdle(ctx context.Context) {
	if v.slow {
		sleep(ctx, rand.N(v.interval()/15+1))
	}
}
