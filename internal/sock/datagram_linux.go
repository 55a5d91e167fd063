package sock

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// NewCarrier returns the system's fastest Carrier.
func NewCarrier() Carrier { return new(batchCarrier) }

// tune undoes what the first owner of an adopted socket may have asked for, and a Carrier cannot
// serve: a queue of errors, which keeps the socket ready until it is read, and joined datagrams.
// A socket that lacks an option refuses it.
func (u *UDP) tune() {
	_ = setOption(u.FD, unix.IPPROTO_IP, unix.IP_RECVERR, 0)
	_ = setOption(u.FD, unix.IPPROTO_IPV6, unix.IPV6_RECVERR, 0)
	_ = setOption(u.FD, unix.IPPROTO_UDP, unix.UDP_GRO, 0)
}

// A batchCarrier uses recvmmsg and sendmmsg.
type batchCarrier struct {
	in, out    envelopes
	broadcasts broadcasts
	received   [MaxBatch]Datagram
	memory     []byte // a slot for each of a batch; only pages that a datagram reaches are touched
}

// slotSize is no power of two, or the slots' first bytes would all compete for one cache set.
const slotSize = MaxDatagram + 1 + 256

// envelopes is what the kernel needs to know of a batch.
type envelopes struct {
	headers [MaxBatch]mmsghdr
	vectors [MaxBatch]unix.Iovec
	names   [MaxBatch]socketName
	control [MaxBatch]controlBuffer
}

type mmsghdr struct {
	unix.Msghdr
	moved uint32
}

func (e *envelopes) set(i int, p []byte, nameLength int, messages []byte) {
	e.vectors[i].Base = unsafe.SliceData(p)
	e.vectors[i].SetLen(len(p))
	h := &e.headers[i]
	h.Iov, h.Iovlen = &e.vectors[i], 1
	h.Name, h.Namelen = nil, uint32(nameLength)
	if nameLength > 0 {
		h.Name = (*byte)(unsafe.Pointer(&e.names[i]))
	}
	h.Control = unsafe.SliceData(messages)
	h.SetControllen(len(messages))
}

// move makes a raw call on the first n envelopes. That is safe because MSG_DONTWAIT keeps it from
// blocking, and the kernel keeps none of the pointers.
func (e *envelopes) move(call string, trap uintptr, fd, n int) (int, error) {
	moved, _, errno := syscall.RawSyscall6(trap, uintptr(fd), uintptr(unsafe.Pointer(&e.headers)), uintptr(n), unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return result(call, 0, errno)
	}
	return int(moved), nil
}

func (c *batchCarrier) Receive(u *UDP, limit, size int) ([]Datagram, error) {
	if c.memory == nil {
		c.memory = make([]byte, MaxBatch*slotSize)
	}
	for i := range limit {
		c.in.set(i, c.memory[i*slotSize:][:size], int(unsafe.Sizeof(socketName{})), c.in.control[i].room(u))
	}
	n, err := c.in.move("recvmmsg", unix.SYS_RECVMMSG, u.FD, limit)
	for i := range n {
		h, d := &c.in.headers[i], &c.received[i]
		d.Bytes = c.memory[i*slotSize:][:h.moved]
		d.Peer = c.in.names[i].addr()
		d.Local = parseLocal(c.in.control[i].bytes[:h.Controllen], &c.broadcasts)
		d.Truncated = h.Flags&unix.MSG_TRUNC != 0
	}
	if err == nil && n < limit {
		err = ErrAgain // or another error, which the kernel keeps for the next call
	}
	return c.received[:n], err
}

func (c *batchCarrier) Send(u *UDP, batch []Datagram) (int, error) {
	for i := range batch {
		d, nameLength := &batch[i], 0
		if !u.Connected {
			nameLength = c.out.names[i].set(u, d.Peer)
		}
		c.out.set(i, d.Bytes, nameLength, c.out.control[i].from(u, d.Local))
	}
	defer clear(c.out.vectors[:len(batch)]) // or they would keep the caller's memory alive
	return c.out.move("sendmmsg", unix.SYS_SENDMMSG, u.FD, len(batch))
}
