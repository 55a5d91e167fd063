package sock

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func (*system) NewDatagramIO() DatagramIO { return new(batchIO) }

// configure turns off two options that an adopted socket may have and a DatagramIO cannot handle: the
// error queue, which keeps the socket ready until it is read, and the coalescing of datagrams.
// Errors are ignored, since not every socket has every option.
func (u *UDP) configure() {
	_ = setOption(u.FD, unix.IPPROTO_IP, unix.IP_RECVERR, 0)
	_ = setOption(u.FD, unix.IPPROTO_IPV6, unix.IPV6_RECVERR, 0)
	_ = setOption(u.FD, unix.IPPROTO_UDP, unix.UDP_GRO, 0)
}

// A batchIO uses recvmmsg and sendmmsg.
type batchIO struct {
	in, out    messageBatch
	broadcasts broadcastCache
	received   [MaxBatch]Datagram
	memory     []byte // a slot for each datagram of a batch; only pages that a datagram reaches are touched
}

// slotSize is no power of two, or the slots' first bytes would all compete for one cache set.
const slotSize = MaxDatagram + 1 + 256

// A messageBatch holds the arguments of recvmmsg or sendmmsg.
type messageBatch struct {
	headers [MaxBatch]mmsghdr
	vectors [MaxBatch]unix.Iovec
	names   [MaxBatch]rawSockaddr
	control [MaxBatch]controlBuffer
}

type mmsghdr struct {
	unix.Msghdr
	moved uint32
}

func (b *messageBatch) set(i int, p []byte, nameLength int, messages []byte) {
	b.vectors[i].Base = unsafe.SliceData(p)
	b.vectors[i].SetLen(len(p))
	h := &b.headers[i]
	h.Iov, h.Iovlen = &b.vectors[i], 1
	h.Name, h.Namelen = nil, uint32(nameLength)
	if nameLength > 0 {
		h.Name = (*byte)(unsafe.Pointer(&b.names[i]))
	}
	h.Control = unsafe.SliceData(messages)
	h.SetControllen(len(messages))
}

// call makes a raw system call on the first n messages. That is safe because MSG_DONTWAIT keeps it from
// blocking, and the kernel keeps none of the pointers.
func (b *messageBatch) call(name string, trap uintptr, fd, n int) (int, error) {
	moved, _, errno := syscall.RawSyscall6(trap, uintptr(fd), uintptr(unsafe.Pointer(&b.headers)), uintptr(n), unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return result(name, 0, errno)
	}
	return int(moved), nil
}

func (c *batchIO) Receive(u *UDP, limit, size int) ([]Datagram, error) {
	if c.memory == nil {
		c.memory = make([]byte, MaxBatch*slotSize)
	}
	for i := range limit {
		c.in.set(i, c.memory[i*slotSize:][:size], int(unsafe.Sizeof(rawSockaddr{})), c.in.control[i].receiveSpace(u))
	}
	n, err := c.in.call("recvmmsg", unix.SYS_RECVMMSG, u.FD, limit)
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

func (c *batchIO) Send(u *UDP, batch []Datagram) (int, error) {
	for i := range batch {
		d, nameLength := &batch[i], 0
		if !u.Connected {
			nameLength = c.out.names[i].set(u, d.Peer)
		}
		c.out.set(i, d.Bytes, nameLength, c.out.control[i].sourceMessage(u, d.Local))
	}
	defer clear(c.out.vectors[:len(batch)]) // or they would keep the caller's memory alive
	return c.out.call("sendmmsg", unix.SYS_SENDMMSG, u.FD, len(batch))
}
