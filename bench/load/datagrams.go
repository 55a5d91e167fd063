package main

import (
	"bytes"
	"log"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/eddy/bench/turn"
)

// Eight clients keep a burst each under way, which fits any socket's buffer, so nothing is lost. They
// move many datagrams with a call, or the load would be slower than the servers.
const (
	datagramClients = 8
	burst           = 16
	datagramSize    = 64
)

// A batch is the arguments of sendmmsg or recvmmsg.
type batch struct {
	headers [burst]struct {
		unix.Msghdr
		length uint32
	}
	vectors [burst]unix.Iovec
}

func (b *batch) point(i int, p []byte) {
	b.vectors[i].Base = &p[0]
	b.vectors[i].SetLen(len(p))
	b.headers[i].Iov = &b.vectors[i]
	b.headers[i].SetIovlen(1)
}

func (b *batch) move(call uintptr, fd int) int {
	n, _, errno := syscall.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(&b.headers)), burst, unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		log.Fatal(errno)
	}
	return int(n)
}

func pingPongDatagrams(port int) {
	type client struct {
		fd, sent, got int
		began         time.Duration
	}
	var (
		clients [datagramClients]client
		rooms   [burst][2 * datagramSize]byte
		in, out batch
		w       stopwatch
	)
	ready, pattern := newReadySet(), newPattern(datagramSize)
	message := func(serial int) []byte { return pattern[serial%windows:][:datagramSize] }
	for i := range clients {
		clients[i] = client{fd: connect(unix.SOCK_DGRAM, port), sent: i * 31, got: i * 31}
		ready.add(clients[i].fd, i)
	}
	for i := range rooms {
		in.point(i, rooms[i][:])
	}
	begin := func(c *client, now time.Duration) {
		for i := range burst {
			out.point(i, message(c.sent+i))
		}
		c.sent, c.began = c.sent+out.move(unix.SYS_SENDMMSG, c.fd), now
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
				for i := range in.move(unix.SYS_RECVMMSG, c.fd) {
					if !bytes.Equal(rooms[i][:in.headers[i].length], message(c.got)) {
						log.Fatal("a wrong datagram came back")
					}
					c.got++
					now, more = w.lap(c.began)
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
