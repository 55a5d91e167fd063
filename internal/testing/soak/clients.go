package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxMessage   = 8 << 10
	maxFlood     = 8 << 20 // more than the kernel buffers, so that the server must hold back
	maxExchanges = 40      // on one connection
	maxDials     = 64      // at once

	// pace is the mean time between exchanges, taking all clients together.
	pace = 200 * time.Microsecond
)

// A clientPool is the state that all clients share.
type clientPool struct {
	options
	plain, secure string
	tls           *tls.Config
	text          []byte // random; each message is a piece of it
	dials         chan struct{}

	dialled, secured, slow, resets, checked atomic.Int64
}

func newClientPool(o options, plain, secure string, roots *x509.CertPool) *clientPool {
	c := &clientPool{options: o, plain: plain, secure: secure, text: make([]byte, 2*maxFlood), dials: make(chan struct{}, maxDials)}
	c.tls = &tls.Config{RootCAs: roots, ServerName: "localhost"}
	_, _ = rand.NewChaCha8([32]byte{}).Read(c.text)
	return c
}

func runClients(o options, target string) error {
	var plain, secure string
	var der []byte
	if _, err := fmt.Sscanf(target, "%s %s %x", &plain, &secure, &der); err != nil {
		return fmt.Errorf("-clients: %w", err)
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return fmt.Errorf("-clients: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(cert)
	c := newClientPool(o, plain, secure, roots)

	ctx, leave := context.WithCancel(context.Background())
	defer leave()
	go func() { _, _ = io.Copy(io.Discard, os.Stdin); leave() }()
	var arrived atomic.Int64
	results := make(chan error, o.conns)
	for range o.conns {
		connected := sync.OnceFunc(func() {
			if arrived.Add(1) == int64(o.conns) {
				fmt.Println("ready")
			}
		})
		go func() {
			var err error
			for err == nil && ctx.Err() == nil {
				err = c.runConn(ctx, connected)
			}
			results <- err
		}()
	}
	for range o.conns {
		if err := <-results; err != nil {
			return err
		}
	}
	fmt.Printf("%d bytes checked on %d connections: %d with TLS, %d slow readers, %d resets\n",
		c.checked.Load(), c.dialled.Load(), c.secured.Load(), c.slow.Load(), c.resets.Load())
	return nil
}

// A conn is a TCP or a TLS connection.
type conn interface {
	net.Conn
	CloseWrite() error
}

// runConn runs one connection from dial to close. The moduli have no common factor, so all mixtures occur.
func (c *clientPool) runConn(ctx context.Context, connected func()) (err error) {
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
		if err := c.exchange(conn, c.message(maxMessage)); err != nil {
			return err
		}
	}
	last := c.message(maxMessage)
	if slow {
		c.slow.Add(1)
		last = c.message(maxFlood)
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
		return errors.Join(c.expect(conn, last[:rand.N(len(last))], slow), tcp.SetLinger(0))
	}
	if err := c.expect(conn, last, slow); err != nil {
		return err
	}
	if extra, err := io.ReadAll(conn); err != nil {
		return err
	} else if len(extra) > 0 {
		return fmt.Errorf("wrong byte: %d more came than were sent", len(extra))
	}
	return <-written
}

func (c *clientPool) dial(secure bool) (*net.TCPConn, conn, error) {
	c.dials <- struct{}{}
	defer func() { <-c.dials }()
	address := c.plain
	if secure {
		address = c.secure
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
	client := tls.Client(tcp, c.tls)
	if err := client.Handshake(); err != nil {
		return nil, nil, errors.Join(err, tcp.Close())
	}
	return tcp, client, nil
}

// think waits for a random time, and reports whether the run goes on.
func (c *clientPool) think(ctx context.Context) bool {
	select {
	case <-time.After(rand.N(2 * pace * time.Duration(c.conns))):
		return true
	case <-ctx.Done():
		return false
	}
}

func (c *clientPool) message(limit int) []byte { return c.text[rand.N(maxFlood):][:1+rand.N(limit)] }

func (c *clientPool) exchange(conn conn, message []byte) error {
	if _, err := conn.Write(message); err != nil { // small enough not to block
		return err
	}
	return c.expect(conn, message, false)
}

// expect reads want.
func (c *clientPool) expect(conn conn, want []byte, slowly bool) error {
	space := make([]byte, min(len(want), 32<<10))
	for at := 0; at < len(want); {
		_ = conn.SetReadDeadline(time.Now().Add(c.patience))
		n, err := conn.Read(space[:min(len(space), len(want)-at)])
		if !bytes.Equal(space[:n], want[at:at+n]) {
			return fmt.Errorf("wrong byte: among the %d from byte %d of a message of %d", n, at, len(want))
		}
		c.checked.Add(int64(n))
		at += n
		if err != nil && at < len(want) {
			return fmt.Errorf("after %d of %d bytes: %w", at, len(want), err)
		}
		if slowly {
			time.Sleep(time.Millisecond)
		}
	}
	return nil
}
