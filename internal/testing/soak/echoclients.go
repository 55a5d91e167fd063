package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"example.com/eddy/internal/testing/testcert"
)

const (
	maxExchanges = 40 // on one connection
	maxDials     = 64 // at once
)

// echoClients is the state that all clients of the echo server share.
type echoClients struct {
	checker
	server addresses
	tls    *tls.Config
	dials  chan struct{}

	dialled, secured, slow, resets atomic.Int64
}

func newEchoClients(o options, server addresses, config *tls.Config) *echoClients {
	return &echoClients{checker: checker{options: o}, server: server, tls: config, dials: make(chan struct{}, maxDials)}
}

func soakEcho(ctx context.Context, fail func(error), o options) (summary string, err error) {
	cert := testcert.New()
	server := newProcess(echoRole, o, cert, fail)
	if err := server.start(ctx); err != nil {
		return "", err
	}
	defer server.kill()

	c := newEchoClients(o, server.Addresses, cert.Client())
	arrived := make(chan struct{}, o.conns)
	leave := startClients(ctx, fail, o.conns, func(ctx context.Context) (err error) {
		connected := sync.OnceFunc(func() { arrived <- struct{}{} })
		for err == nil && ctx.Err() == nil {
			err = c.runConn(ctx, connected)
		}
		return err
	})
	for range o.conns {
		select {
		case <-arrived:
		case <-ctx.Done():
		}
	}
	if err := watch(ctx, o, []*process{server}, func(int) error { return nil }, leave); err != nil {
		fail(err) // before the clients find their servers gone
		return "", err
	}
	return fmt.Sprintf("%d bytes checked on %d connections: %d with TLS, %d slow readers, %d resets",
		c.checked.Load(), c.dialled.Load(), c.secured.Load(), c.slow.Load(), c.resets.Load()), nil
}

// runConn runs one connection from dial to close. The moduli have no common factor, so all mixtures occur.
func (c *echoClients) runConn(ctx context.Context, connected func()) (err error) {
	number := c.dialled.Add(1)
	secure, slow, reset := number%5 == 0, number%47 == 1, number%3 == 0
	defer func() {
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = fmt.Errorf("stall: nothing moved for %v: %w", c.patience, err)
		}
		if err != nil {
			err = fmt.Errorf("%w (connection %d, TLS %t, slow %t)", err, number, secure, slow)
		}
	}()
	tcp, conn, err := c.dial(secure)
	if err != nil {
		return err
	}
	defer tcp.Close()
	connected()
	for i := rand.N(maxExchanges); i > 0 && c.think(ctx); i-- {
		if err := c.exchange(conn, randomPiece(maxMessage).bytes()); err != nil {
			return err
		}
	}
	last := randomPiece(maxMessage).bytes()
	if slow {
		c.slow.Add(1)
		last = randomPiece(maxFlood).bytes()
	}
	// The last message and the end of file are sent while the echo is still to come.
	written := make(chan error, 1)
	go func() {
		_, err := conn.Write(last)
		if err == nil && !reset {
			err = conn.CloseWrite()
		}
		written <- err
	}()
	if slow {
		c.think(ctx)
	}
	if reset {
		c.resets.Add(1)
		return errors.Join(c.expect(conn, conn, last[:rand.N(len(last))], slow), tcp.SetLinger(0))
	}
	if err := c.expect(conn, conn, last, slow); err != nil {
		return err
	}
	if err := expectEnd(conn); err != nil {
		return err
	}
	return <-written
}

func (c *echoClients) dial(secure bool) (*net.TCPConn, conn, error) {
	c.dials <- struct{}{}
	defer func() { <-c.dials }()
	address := c.server.Plain
	if secure {
		address = c.server.Secure
	}
	raw, err := net.DialTimeout("tcp", address, c.patience)
	if err != nil {
		return nil, nil, err
	}
	tcp := raw.(*net.TCPConn)
	if !secure {
		return tcp, tcp, nil
	}
	c.secured.Add(1)
	_ = tcp.SetReadDeadline(time.Now().Add(c.patience))
	client := tls.Client(fixedDeadline{tcp}, c.tls)
	if err := client.Handshake(); err != nil {
		return nil, nil, errors.Join(err, tcp.Close())
	}
	return tcp, client, nil
}

// think waits for a random time, and reports whether the run goes on.
func (c *echoClients) think(ctx context.Context) bool {
	return sleep(ctx, rand.N(2*time.Second*time.Duration(c.conns)/time.Duration(c.rate)+1))
}

func (c *echoClients) exchange(conn conn, message []byte) error {
	if _, err := conn.Write(message); err != nil { // small enough not to block
		return err
	}
	return c.expect(conn, conn, message, false)
}
