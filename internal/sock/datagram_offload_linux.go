package sock

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"
)

// A run is consecutive datagrams with one route and one size, of which the last may be shorter. Linux
// passes it through the network stack as one message: UDP_SEGMENT gives the size on sending, and
// UDP_GRO on receipt.

var (
	formatSegment = controlFormat{level: unix.IPPROTO_UDP, kind: unix.UDP_SEGMENT, size: 2}
	formatGRO     = controlFormat{level: unix.IPPROTO_UDP, option: unix.UDP_GRO, kind: unix.UDP_GRO, size: 4}
)

// An offload is what one socket knows of runs.
type offload struct {
	canSegment bool
	plainSends uint8 // how many more batches to send without segmentation
	coalescing coalescing
	extra      uint8 // how many datagrams beyond one the messages of the last batch held, on average
}

// A coalescing is the state of UDP_GRO. It stays off until a run arrives, because the first socket to
// turn it on, and the last to close, make the kernel patch its own code. That costs several times as
// much as opening a socket.
type coalescing uint8

const (
	awaitingRun coalescing = iota
	coalescingOn
	coalescingOff // for good
)

// probeSegmentation is needed since a kernel without the option ignores its control message, and would
// send a run as one datagram. A socket that has a segment size of its own is left to that.
func (s *DatagramSocket) probeSegmentation() {
	size, err := unix.GetsockoptInt(s.FD, unix.IPPROTO_UDP, unix.UDP_SEGMENT)
	s.offload.canSegment = err == nil && size == 0
}

// takeSegmentationTurn reports whether to segment the next batch.
func (s *DatagramSocket) takeSegmentationTurn() bool {
	if s.offload.plainSends > 0 {
		s.offload.plainSends--
		return false
	}
	return s.offload.canSegment
}

// noteSegmentationRefused suspends segmentation, but does not end it. The cause may be one peer's path
// or one size: IPsec, a device without checksum offload, or datagrams that need fragmenting.
func (s *DatagramSocket) noteSegmentationRefused() { s.offload.plainSends = 64 }

// runLength returns how many of the first datagrams can be sent as one message. The kernel takes 64,
// which is more than MaxBatch.
func runLength(batch []Datagram) int {
	const maxBytes = MaxDatagram - 8 - 40 // less the headers of UDP and IPv6
	first := &batch[0]
	size, n := len(first.Bytes), 1
	for ; n < len(batch) && len(batch[n-1].Bytes) == size; n++ {
		next := len(batch[n].Bytes)
		if next == 0 || next > size || n*size+next > maxBytes || batch[n].Route != first.Route {
			break
		}
	}
	return n
}

func (b *controlBuffer) addSegmentSize(used, size int) []byte {
	messages, data := b.put(used, &formatSegment)
	binary.NativeEndian.PutUint16(data, uint16(size))
	return messages
}

// parseSegmentSize returns the size of the datagrams in a run, or zero for a single one.
func parseSegmentSize(messages []byte) int {
	for len(messages) > 0 {
		level, kind, data, rest := nextControl(messages)
		if formatGRO.matches(level, kind, data) {
			return int(binary.NativeEndian.Uint32(data))
		}
		messages = rest
	}
	return 0
}

// messagesFor estimates how many messages hold the given number of datagrams. Any more would have to
// be copied and kept.
func (s *DatagramSocket) messagesFor(datagrams int) int {
	return (datagrams-1)/(1+int(s.offload.extra)) + 1
}

func (s *DatagramSocket) noteReceived(batch []Datagram, messages int) {
	if messages == 0 {
		return
	}
	s.offload.extra = uint8(min(len(batch)/messages-1, 255))
	if s.offload.coalescing == awaitingRun && hasRun(batch) {
		s.offload.coalescing = coalescingOff
		if s.setGRO(1) == nil {
			s.offload.coalescing = coalescingOn
		}
	}
}

func hasRun(batch []Datagram) bool {
	const shortest = 4 // a resolver sends two queries at once, and gains nothing
	for i := range len(batch) - shortest + 1 {
		if runLength(batch[i:i+shortest]) == shortest {
			return true
		}
	}
	return false
}

func (s *DatagramSocket) setGRO(value int) error {
	return setOption(s.FD, formatGRO.level, formatGRO.option, value)
}

var errStillCoalescing = errors.New("datagrams arrive too fast for UDP_GRO to be turned off")

// StopCoalescing must leave no run in the socket's queue: with the option off, the kernel returns one
// as a single datagram. So it reads with the option on, until the queue is empty with the option off.
func (*system) StopCoalescing(s *DatagramSocket, keep func([]Datagram, error)) error {
	// Before Linux 5.13 the option can be set but not read.
	if on, _ := unix.GetsockoptInt(s.FD, formatGRO.level, formatGRO.option); on == 0 && s.offload.coalescing != coalescingOn {
		_ = s.setGRO(0)
		s.offload.coalescing = coalescingOff
		return nil
	}
	s.offload.coalescing = coalescingOn
	const forArrivals, perDatagram = 4 << 20, 64
	queueSize, _ := unix.GetsockoptInt(s.FD, unix.SOL_SOCKET, unix.SO_RCVBUF)
	reader := new(batchIO) // a callback may be borrowing the memory of the loop's
	for budget := int64(queueSize) + forArrivals; budget > 0; budget -= perDatagram {
		batch, err := reader.Receive(s, MaxBatch, MaxDatagram)
		for i := range batch {
			budget -= int64(len(batch[i].Bytes) + perDatagram)
		}
		if !errors.Is(err, ErrAgain) {
			keep(batch, err)
			continue
		}
		err = s.setGRO(0)
		empty := pollNow(s.FD, unix.POLLIN)&unix.POLLIN == 0
		keep(batch, nil)
		if err != nil || empty {
			s.offload.coalescing = coalescingOff
			return err
		}
		if err := s.setGRO(1); err != nil {
			return err
		}
	}
	return errStillCoalescing
}
