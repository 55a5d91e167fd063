package main

import (
	"bytes"
	"log"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/eddy/bench/turn"
)

// A datagramLoad is clients that keep a burst each under way. All the bursts fit a socket's default
// buffer, so nothing is lost. The clients move many datagrams with a call, or they would be slower than
// the servers.
type datagramLoad struct {
	clients, burst, size int
	offload              bool // use UDP_SEGMENT and UDP_GRO, as a QUIC client does
}

var (
	singles = datagramLoad{clients: 8, burst: 16, size: 64}
	runs    = datagramLoad{clients: 2, burst: 32, size: 1200, offload: true}
)

const maxBurst = 32

// A batch is the arguments of sendmmsg or recvmmsg.
type batch struct {
	headers [maxBurst]struct {
		unix.Msghdr
		length uint32
	}
	vectors [maxBurst]unix.Iovec
}

func (b *batch) point(i int, p []byte) {
	b.vectors[i].Base = &p[0]
	b.vectors[i].SetLen(len(p))
	b.headers[i].Iov = &b.vectors[i]
	b.headers[i].SetIovlen(1)
}

func (b *batch) move(call uintptr, fd, messages int) int {
	n, _, errno := syscall.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(&b.headers)), uintptr(messages), unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		log.Fatal(errno)
	}
	return int(n)
}

func (l datagramLoad) connect(port int) int {
	fd := connect(unix.SOCK_DGRAM, port)
	if l.offload {
		turn.Check(unix.SetsockoptInt(fd, unix.IPPROTO_UDP, unix.UDP_SEGMENT, l.size))
		turn.Check(unix.SetsockoptInt(fd, unix.IPPROTO_UDP, unix.UDP_GRO, 1))
	}
	return fd
}

func (l datagramLoad) pingPong(port int) {
	type client struct {
		fd, sent, got int
		began         time.Duration
	}
	var (
		clients = make([]client, l.clients)
		rooms   [maxBurst][]byte
		in, out batch
		w       stopwatch
	)
	ready, pattern := newReadySet(), newPattern(l.size)
	message := func(serial int) []byte { return pattern[serial%windows:][:l.size] }
	for i := range clients {
		clients[i] = client{fd: l.connect(port), sent: i * 31, got: i * 31}
		ready.add(clients[i].fd, i)
	}
	messages, perMessage := l.burst, 1
	if l.offload {
		messages, perMessage = 1, l.burst
	}
	for i := range l.burst {
		rooms[i] = make([]byte, (perMessage+1)*l.size)
		in.point(i, rooms[i])
	}
	begin := func(c *client, now time.Duration) {
		for i := range l.burst {
			out.point(i, message(c.sent+i))
		}
		out.headers[0].SetIovlen(perMessage)
		c.sent, c.began = c.sent+perMessage*out.move(unix.SYS_SENDMMSG, c.fd, messages), now
	}
	turn.Serve(func() turn.Result {
		w.start()
		for i := range clients {
			begin(&clients[i], w.now())
		}
		for open := len(clients); open > 0; {
			for _, event := range ready.poll(&w) {
				c := &clients[event.Fd]
				var now time.Duration
				var more bool
				for i := range in.move(unix.SYS_RECVMMSG, c.fd, l.burst) {
					for datagram := range slices.Chunk(rooms[i][:in.headers[i].length], l.size) {
						if !bytes.Equal(datagram, message(c.got)) {
							log.Fatal("a wrong datagram came back")
						}
						c.got++
						now, more = w.lap(c.began)
					}
				}
				switch {
				case c.got < c.sent:
				case more:
					begin(c, now)
				default:
					open--
				}
			}
		}
		return w.result()
	})
}
