package packet_test

import (
	"context"
	"errors"
	"math"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/packet"
)

// A tap takes the place of the network, which could drop some of many datagrams.
type tap struct {
	sock.DatagramIO
	sent []string
}

func (t *tap) Send(_ *sock.DatagramSocket, batch []sock.Datagram) (int, error) {
	for _, d := range batch {
		t.sent = append(t.sent, string(d.Bytes))
	}
	return len(batch), nil
}

func (r *rig) tap() *tap {
	t := &tap{DatagramIO: r.gate.DatagramIO}
	r.gate.DatagramIO = t
	return t
}

func TestRemoteWritersWaitForRoomAndKeepTheirOrder(t *testing.T) {
	const writers, each = 4, 500
	eachDatagramIO(t, func(r *rig) {
		s, network := r.listen(packet.Config{MaxOutput: 1000}), r.tap()
		l, remote := record(s), s.Remote()
		var wg sync.WaitGroup
		for w := range writers {
			wg.Go(func() {
				for _, text := range numbers(each) {
					if _, err := remote.WriteToContext(r.Context(), []byte(strconv.Itoa(w)+text), peer(s)); err != nil {
						r.Error(err)
					}
				}
			})
		}
		go func() {
			wg.Wait()
			remote.Close()
		}()
		assert.OK(r, r.closedWith(l))
		var next [writers]int
		for _, text := range network.sent {
			w := text[0] - '0'
			assert.MustEqual(r, "a writer's next datagram", text[1:], strconv.Itoa(next[w]))
			next[w]++
		}
		assert.Equal(r, "the datagrams", len(network.sent), writers*each)
	})
}

func TestRemoteSharesTheSocketsOrderAndLimit(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		sink := r.listen(packet.Config{})
		s := assert.Must(packet.Dial(r.loop, sink.LocalAddr(), packet.Config{MaxOutput: 4 * (1 + 64)}))
		r.gate.room = 0
		r.writeConnected(s, "0")
		remote := s.Remote()
		assert.Must(remote.Write([]byte("1")))
		r.writeConnected(s, "2")
		assert.Must(remote.WriteTo([]byte("3"), peer(sink)))
		for _, write := range []func([]byte) (int, error){remote.Write, s.Write, remote.Write} {
			_, err := write(nil)
			assert.ErrorIs(r, err, packet.ErrFull)
		}
		_, err := remote.WriteTo(nil, peer(s))
		assert.ErrorIs(r, err, net.ErrWriteToConnected)
		r.gate.room = math.MaxInt
		l := record(sink)
		r.expect(l, numbers(4)...)
		assert.Must(remote.WriteContext(r.Context(), []byte("4")))
		r.expect(l, numbers(5)...)
	})
}

func TestWaitingWriteEndsWithItsContextOrTheSocket(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s := r.listen(packet.Config{MaxOutput: 1})
		l, remote := record(s), s.Remote()
		r.gate.room = 0
		r.write(s, peer(s), "fills the queue")
		wait := func(ctx context.Context) chan error {
			result := make(chan error)
			go func() {
				_, err := remote.WriteToContext(ctx, nil, peer(s))
				result <- err
			}()
			r.spin()
			return result
		}
		ctx, cancel := context.WithCancel(r.Context())
		cancelled, closed := wait(ctx), wait(r.Context())
		cancel()
		assert.ErrorIs(r, <-cancelled, context.Canceled)
		assert.OK(r, r.loop.Close())
		assert.ErrorIs(r, <-closed, net.ErrClosed)
		r.expectUnsent(r.closedWith(l), 1, eddy.ErrClosed)
		remote.Close() // harmless
	})
}

func TestWhatARemoteAcceptsIsSentHoweverTheSocketCloses(t *testing.T) {
	for name, end := range map[string]func(*rig, *packet.Socket){
		"socket": func(_ *rig, s *packet.Socket) { s.Close() },
		"remote": func(_ *rig, s *packet.Socket) { s.Remote().Close() },
		"loop":   func(r *rig, _ *packet.Socket) { assert.OK(r, r.loop.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			eachDatagramIO(t, func(r *rig) {
				s, network := r.listen(packet.Config{MaxOutput: 10000}), r.tap()
				l, remote, last := record(s), s.Remote(), make(chan error)
				var accepted atomic.Int64
				go func() {
					for {
						if _, err := remote.WriteToContext(r.Context(), nil, peer(s)); err != nil {
							last <- err
							return
						}
						accepted.Add(1)
					}
				}()
				r.until(func() bool { return len(network.sent) > 300 })
				end(r, s)
				assert.ErrorIs(r, <-last, net.ErrClosed)
				if err := r.closedWith(l); errors.As(err, new(*packet.UnsentError)) {
					r.Error(err)
				}
				assert.Equal(r, "the datagrams sent", int64(len(network.sent)), accepted.Load())
			})
		})
	}
}

func TestLoopMustNotWaitForItself(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s := r.listen(packet.Config{})
		r.loop.After(0, func() {
			assert.Panics(r, "Remote.WriteToContext", func() { _, _ = s.Remote().WriteToContext(r.Context(), nil, peer(s)) })
			s.Close()
		})
		assert.OK(r, r.loop.Run(r.Context()))
	})
}
