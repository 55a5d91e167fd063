package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
)

func noise() io.Reader { return rand.NewChaCha8([32]byte{}) }

type counter struct{ atomic.Int64 }

func (c *counter) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

func TestGigabytePassesAStalledReaderInFlatMemory(t *testing.T) {
	const stalls, slack = 4, 16 << 20
	size := int64(1 << 30)
	if testing.Short() {
		size = 128 << 20
	}
	r := start(t)
	client, server := r.connect()
	assert.OK(t, client.SetReadBuffer(1<<20))
	pass(t, server, client, "warm")
	before := r.Resident(t)

	var written counter
	sent := make(chan error, 1)
	go func() {
		_, err := io.CopyBuffer(io.MultiWriter(server, &written), io.LimitReader(noise(), size), make([]byte, 256<<10))
		server.Close()
		sent <- err
	}()
	want := noise()
	for range stalls {
		for last := int64(-1); written.Load() != last; time.Sleep(100 * time.Millisecond) {
			last = written.Load()
		}
		if growth := r.Resident(t) - before; growth > slack {
			t.Errorf("it has grown by %d bytes after %d were sent", growth, written.Load())
		}
		expect(t, client, io.LimitReader(want, size/stalls))
	}
	expectEOF(t, client)
	assert.OK(t, <-sent)
}

// Other systems discard what a socket has received when a reset arrives.
func TestBytesGoBeforeTheReset(t *testing.T) {
	bothWays(t, func(t *testing.T, _ rig, from, to *net.TCPConn) {
		_, err := io.WriteString(from, "last words")
		assert.OK(t, err)
		assert.OK(t, from.SetLinger(0))
		assert.OK(t, from.Close())
		expect(t, to, strings.NewReader("last words"))
		expectReset(t, to)
	})
}

func TestEveryEndingGivesItsDescriptorsBack(t *testing.T) {
	r := start(t)
	open := func() int {
		entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", r.Pid))
		assert.OK(t, err)
		return len(entries)
	}
	client, server := r.connect()
	pass(t, client, server, "warm")
	before := open()
	for i := range 64 {
		client, server := r.connect()
		if i&1 != 0 {
			pass(t, client, server, "x")
		}
		if i&2 != 0 {
			client, server = server, client
		}
		if i&4 != 0 {
			assert.OK(t, client.SetLinger(0))
		}
		if i&8 != 0 {
			assert.OK(t, server.SetLinger(0))
		}
		client.Close()
		server.Close()
	}
	assert.Eventually(t, "the descriptors", func() bool { return open() <= before })
}
