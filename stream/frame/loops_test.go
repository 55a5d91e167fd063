package frame_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/stream/frame"
)

var marker = bytes.Repeat([]byte{0xDD}, 64<<10)

// poisonPool overwrites the blocks of every size that were released last.
func poisonPool() {
	for size := 64; size <= len(marker); size *= 2 {
		var takers [3]buffer.Buffer
		for i := range takers {
			copy(takers[i].Reserve(size), marker)
		}
		for i := range takers {
			_ = takers[i].Commit(0) // committing nothing cannot fail
		}
	}
}

func TestSplitFramesStayIntactOnSeveralLoops(t *testing.T) {
	const clients, frames = 6, 40
	for _, name := range []string{"LFOrCRLF", "abab", "BigEndian3", "Varint"} {
		t.Run(name, func(t *testing.T) {
			framer := named(name).new(frame.Config{})
			rig := newRig(t)
			var seen atomic.Int32
			var wg sync.WaitGroup
			addr := serve(t, &stream.Handler{Data: framer.Data(func(s *stream.Stream, p []byte) {
				s.Input().Peek(s.Input().Len()) // rearranges what follows the frame
				poisonPool()
				runtime.Gosched()
				if err := framer.Write(s, p); err != nil {
					t.Error(err)
					s.Abort(err)
				}
				seen.Add(1)
			})})
			for client := range clients {
				random := rand.New(rand.NewPCG(uint64(client), 0))
				w := connect(rig, streamtest.Pair, stream.Config{}, framer)
				for i := range frames {
					text := bytes.Repeat([]byte{'A' + byte(client), '0' + byte(i%10)}, random.IntN(1<<random.IntN(16)))
					assert.OK(t, framer.Write(w.reader.Stream, text))
				}
				w.reader.Close()
				w.peer.AwaitClosed(nil)
				wg.Go(func() {
					if err := echoes(addr, w.peer.Got); err != nil {
						t.Errorf("client %d: %v", client, err)
					}
				})
			}
			if wg.Wait(); seen.Load() != clients*frames {
				t.Errorf("%d frames came, want %d", seen.Load(), clients*frames)
			}
		})
	}
}

// serve runs handler on three loops, whose reads are short enough to split most frames.
func serve(t *testing.T, handler *stream.Handler) net.Addr {
	group, err := eddy.NewGroup(3, eddy.Config{Debug: true})
	assert.OK(t, err)
	srv, err := stream.ListenGroup(group, "tcp", streamtest.Address(t, "tcp"),
		stream.ServerConfig{Listen: stream.ListenConfig{Stream: stream.Config{MaxRead: 1000}}})
	assert.OK(t, err)
	srv.Serve(func(s *stream.Stream) { s.SetHandler(handler) })
	result := make(chan error)
	go func() { result <- group.Run(context.Background()) }()
	t.Cleanup(func() {
		group.Stop()
		assert.OK(t, errors.Join(<-result, group.Close()))
	})
	return srv.Addr()
}

func echoes(addr net.Addr, sent []byte) error {
	conn, err := net.Dial("tcp", addr.String())
	if err != nil {
		return err
	}
	var writer sync.WaitGroup
	defer writer.Wait()
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		return err
	}
	writer.Go(func() { _, _ = conn.Write(sent) }) // a failure shows in the reading
	got := make([]byte, len(sent))
	if _, err = io.ReadFull(conn, got); err == nil && !bytes.Equal(got, sent) {
		err = errors.New("the echo differs")
	}
	return err
}
