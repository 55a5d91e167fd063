package sock

import (
	"errors"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func (*system) NewDatagramIO() DatagramIO { return new(batchIO) }

// configure turns off the error queue, which an adopted socket may have, and which keeps a socket
// ready until it is read. Errors are ignored, since not every socket has every option.
func (s *DatagramSocket) configure() {
	if s.Unix {
		return
	}
	_ = setOption(s.FD, unix.IPPROTO_IP, unix.IP_RECVERR, 0)
	_ = setOption(s.FD, unix.IPPROTO_IPV6, unix.IPV6_RECVERR, 0)
	s.probeSegmentation()
}

// A batchIO uses recvmmsg and sendmmsg for UDP, where each message is a datagram or a run of them.
type batchIO struct {
	in, out    messageBatch
	carried    [MaxBatch]int // the datagrams in each message of out
	broadcasts broadcastCache
	received   []Datagram
	memory     []byte // a slot for each message of a batch; only pages that a message reaches are touched
	unix       portableIO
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

func (b *messageBatch) setVector(i int, p []byte) {
	b.vectors[i].Base = unsafe.SliceData(p)
	b.vectors[i].SetLen(len(p))
}

func (b *messageBatch) setHeader(i int, vectors []unix.Iovec, nameLength int, messages []byte) {
	h := &b.headers[i]
	h.Iov = &vectors[0]
	h.SetIovlen(len(vectors))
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

func (c *batchIO) Receive(s *DatagramSocket, limit, size int) ([]Datagram, error) {
	if s.Unix {
		return c.unix.Receive(s, limit, size)
	}
	if c.memory == nil {
		c.memory = make([]byte, MaxBatch*slotSize)
	}
	wanted := min(s.messagesFor(limit), MaxBatch)
	for i := range wanted {
		c.in.setVector(i, c.memory[i*slotSize:][:MaxDatagram]) // size is for each datagram, not for a run
		c.in.setHeader(i, c.in.vectors[i:i+1], int(unsafe.Sizeof(rawSockaddr{})), c.in.control[i].bytes[:])
	}
	n, err := c.in.call("recvmmsg", unix.SYS_RECVMMSG, s.FD, wanted)
	c.received = c.received[:0]
	for i := range n {
		c.unpack(s, i, size)
	}
	s.noteReceived(c.received, n)
	if err == nil && n < wanted {
		err = ErrAgain // or another error, which the kernel keeps for the next call
	}
	return c.received, err
}

// unpack appends the datagrams of message i to c.received.
func (c *batchIO) unpack(s *DatagramSocket, i, size int) {
	h := &c.in.headers[i]
	rest, messages := c.memory[i*slotSize:][:h.moved], c.in.control[i].bytes[:h.Controllen]
	route := Route{Peer: c.in.names[i].addr()}
	if s.Wildcard {
		route.Local = parseLocal(messages, &c.broadcasts)
	}
	segment := parseSegmentSize(messages)
	for segment > 0 && len(rest) > segment {
		c.received = append(c.received, Datagram{Bytes: rest[:min(segment, size)], Route: route, Truncated: segment > size})
		rest = rest[segment:]
	}
	truncated := len(rest) > size || h.Flags&unix.MSG_TRUNC != 0
	c.received = append(c.received, Datagram{Bytes: rest[:min(len(rest), size)], Route: route, Truncated: truncated})
}

func (c *batchIO) Send(s *DatagramSocket, batch []Datagram) (int, error) {
	if s.Unix {
		return c.unix.Send(s, batch)
	}
	defer clear(c.out.vectors[:len(batch)]) // or they would keep the caller's memory alive
	segment := s.takeSegmentationTurn()
	if !segment || runLength(batch) == 1 {
		return c.send(s, batch, segment)
	}
	// The error of a run is not reported, so an ICMP error must not be mistaken for one.
	if s.Connected {
		if err := OS.PendingError(s.FD); err != nil {
			return 0, os.NewSyscallError("sendmmsg", err)
		}
	}
	n, err := c.send(s, batch, true)
	if err == nil || errors.Is(err, ErrAgain) {
		return n, err
	}
	// None of the run was sent. Sending its datagrams singly shows whether they are at fault.
	if n, err = c.send(s, batch, false); err == nil {
		s.noteSegmentationRefused()
	}
	return n, err
}

// send makes one call, and returns how many datagrams it sent. The call fails only if its first
// message does, and stops before any other that fails.
func (c *batchIO) send(s *DatagramSocket, batch []Datagram, segment bool) (sent int, err error) {
	for i := range batch {
		c.out.setVector(i, batch[i].Bytes)
	}
	count := 0
	for first := 0; first < len(batch); count++ {
		d, control, run, nameLength := &batch[first], &c.out.control[count], 1, 0
		if !s.Connected {
			nameLength = c.out.names[count].set(s, d.Peer)
		}
		if segment {
			run = runLength(batch[first:])
		}
		messages := control.sourceMessage(s, d.Local)
		if run > 1 {
			messages = control.addSegmentSize(len(messages), len(d.Bytes))
		}
		c.out.setHeader(count, c.out.vectors[first:first+run], nameLength, messages)
		c.carried[count] = run
		first += run
	}
	count, err = c.out.call("sendmmsg", unix.SYS_SENDMMSG, s.FD, count)
	for _, run := range c.carried[:count] {
		sent += run
	}
	return sent, err
}
