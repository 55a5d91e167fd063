package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
)

// A flood sends a block again and again, as fast as the server takes it.
type flood struct {
	blocks atomic.Int64 // sent so far
	done   chan error
}

func startFlood(c rawClient, block []byte, times int) *flood {
	f := &flood{done: make(chan error, 1)}
	go func() {
		var err error
		for ; err == nil && times > 0; times-- {
			_, err = c.Write(block)
			f.blocks.Add(1)
		}
		f.done <- err
	}()
	return f
}

// awaitStall returns how many blocks were sent when the server stopped taking them.
func (f *flood) awaitStall() int {
	last := int64(-1)
	for f.blocks.Load() != last {
		last = f.blocks.Load()
		time.Sleep(30 * time.Millisecond)
	}
	return int(last)
}

func TestGigabyteIsEchoedToASlowReaderInLittleMemory(t *testing.T) {
	const stalls, slack = 4, 8 << 20
	block, blocks := streamtest.Noise(256<<10+1), 4096
	if testing.Short() {
		blocks = 256
	}
	s, bystander := startCapped(t)
	before := s.Resident(t)
	c := s.dial().send(fmt.Sprintf("POST /echo HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n", blocks*len(block)))
	assert.OK(t, c.Conn.(*net.TCPConn).SetReadBuffer(1<<20))
	upload := startFlood(c, block, blocks)
	reply, got := c.reply(), make([]byte, len(block))
	for i := range blocks {
		if i%(blocks/stalls) == 0 {
			sent := upload.awaitStall()
			if growth := s.Resident(t) - before; growth > slack {
				t.Errorf("the server has grown by %d bytes, with %d blocks sent and %d read", growth, sent, i)
			}
			bystander.greet()
		}
		if _, err := io.ReadFull(reply.Body, got); err != nil || !bytes.Equal(got, block) {
			t.Fatalf("block %d is wrong, with error %v", i, err)
		}
	}
	wantReply(t, reply, http.StatusOK, "")
	assert.OK(t, <-upload.done)
}

func TestPipelineThatCannotBeAnsweredIsHeldUp(t *testing.T) {
	t.Parallel()
	const blocks = 1000 // of 64 KB, whose replies take four times that
	for name, first := range map[string]string{"behind unread replies": getHello, "behind an endless reply": getEvents} {
		t.Run(name, func(t *testing.T) {
			s, bystander := startCapped(t)
			c := s.dial().send(first)
			assert.OK(t, c.Conn.(*net.TCPConn).SetReadBuffer(64<<10))
			if sent := startFlood(c, bytes.Repeat([]byte(getHello), 2000), blocks).awaitStall(); sent == blocks {
				t.Error("the server took every request")
			}
			bystander.greet()
			assert.Equal(t, "the first status", c.reply().StatusCode, http.StatusOK)
		})
	}
}
