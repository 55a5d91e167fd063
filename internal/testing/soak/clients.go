package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// errWrong is for what a server must never send, whatever has happened to it.
var errWrong = errors.New("wrong byte")

// A conn is a TCP or a TLS connection.
type conn interface {
	net.Conn
	CloseWrite() error
}

// fixedDeadline is for under TLS, whose CloseWrite would give up after 5 s however starved the machine is.
type fixedDeadline struct{ net.Conn }

func (fixedDeadline) SetWriteDeadline(time.Time) error { return nil }

// startClients runs count clients. The function that it returns ends their context, and waits for them.
func startClients(ctx context.Context, fail func(error), count int, run func(context.Context) error) (leave func()) {
	ctx, cancel := context.WithCancel(ctx)
	var clients sync.WaitGroup
	for range count {
		clients.Go(func() {
			if err := run(ctx); err != nil {
				fail(err)
			}
		})
	}
	return func() {
		cancel()
		clients.Wait()
	}
}

// sleep reports whether the time has passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// A checker compares what clients read with what is due.
type checker struct {
	options
	checked atomic.Int64 // bytes
}

// expect reads want from r, which reads from conn.
func (c *checker) expect(conn net.Conn, r io.Reader, want []byte, slowly bool) error {
	space := make([]byte, min(len(want), 32<<10))
	for at := 0; at < len(want); {
		_ = conn.SetReadDeadline(time.Now().Add(c.patience))
		n, err := r.Read(space[:min(len(space), len(want)-at)])
		if !bytes.Equal(space[:n], want[at:at+n]) {
			return fmt.Errorf("%w: among the %d from byte %d of a message of %d", errWrong, n, at, len(want))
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

// compare is like expect, for a message that has been read.
func (c *checker) compare(got, want []byte) error {
	if !bytes.Equal(got, want) {
		return fmt.Errorf("%w: got %d bytes %.20q, want %d bytes %.20q", errWrong, len(got), got, len(want), want)
	}
	c.checked.Add(int64(len(got)))
	return nil
}

func expectEnd(r io.Reader) error {
	extra, err := io.ReadAll(r)
	if len(extra) > 0 {
		return fmt.Errorf("%w: %d more came than were due", errWrong, len(extra))
	}
	return err
}
