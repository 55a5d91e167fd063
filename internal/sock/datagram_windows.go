package sock

import (
	"errors"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// The IPv4 message is an address, and then an interface's index.
var (
	format4 = controlFormat{level: windows.IPPROTO_IP, option: windows.IP_PKTINFO, kind: windows.IP_PKTINFO, size: 4 + 4}
	format6 = controlFormat{level: windows.IPPROTO_IPV6, option: windows.IPV6_PKTINFO, kind: windows.IPV6_PKTINFO, size: size6}
)

// configure makes ICMP errors reach only connected sockets, as on Unix. By default Windows reports
// them to all sockets, and package net turns them off for all.
func (s *DatagramSocket) configure() {
	var report uint32
	if s.Connected {
		report = 1
	}
	for _, code := range []uint32{windows.SIO_UDP_CONNRESET, windows.SIO_UDP_NETRESET} {
		_ = ioctl(s.FD, code, &report)
	}
}

// A controlHeader is a WSACMSGHDR. Its size is a multiple of its alignment, to which each message
// is padded.
type controlHeader struct {
	length      uintptr
	level, kind int32
}

const controlHeaderSize = int(unsafe.Sizeof(controlHeader{}))

func padControl(n int) int {
	const word = int(unsafe.Alignof(controlHeader{}))
	return (n + word - 1) &^ (word - 1)
}

// put is as on Unix.
func (b *controlBuffer) put(used int, f *controlFormat) (messages, data []byte) {
	messages = b.bytes[:used+padControl(controlHeaderSize+f.size)]
	clear(messages[used:])
	*(*controlHeader)(unsafe.Pointer(&messages[used])) = controlHeader{uintptr(controlHeaderSize + f.size), int32(f.level), int32(f.kind)}
	return messages, messages[used+controlHeaderSize:]
}

// nextControl splits off the first message. One that was cut short has no data, and is the last.
func nextControl(messages []byte) (level, kind int, data, rest []byte) {
	if len(messages) < controlHeaderSize {
		return 0, 0, nil, nil
	}
	header := (*controlHeader)(unsafe.Pointer(&messages[0]))
	length := int(header.length)
	if length < controlHeaderSize || length > len(messages) {
		return 0, 0, nil, nil
	}
	return int(header.level), int(header.kind), messages[controlHeaderSize:length], messages[min(padControl(length), len(messages)):]
}

// receiveOne stores the sender in d.
func receiveOne(s *DatagramSocket, p, control []byte, d *Datagram) (n int, messages []byte, err error) {
	var name syscall.RawSockaddrAny
	var moved uint32
	data := wsaBuf(p)
	message := windows.WSAMsg{Name: &name, Namelen: int32(unsafe.Sizeof(name)), Buffers: &data, BufferCount: 1, Control: wsaBuf(control)}
	switch err := windows.WSARecvMsg(windows.Handle(s.FD), &message, &moved, nil, nil); {
	case errors.Is(err, windows.WSAEMSGSIZE): // p is full, and the rest is gone
		moved = uint32(len(p))
	case !s.Connected && (errors.Is(err, windows.WSAECONNRESET) || errors.Is(err, windows.WSAENETRESET)):
		return 0, nil, ErrAgain // from before configure; the socket stays ready if there is more
	case err != nil:
		return 0, nil, datagramError("wsarecvmsg", err)
	}
	d.Peer = (*rawSockaddr)(unsafe.Pointer(&name)).addr()
	return int(moved), control[:min(int(message.Control.Len), len(control))], nil
}

// A sendAddr holds the peer's address during a send.
type sendAddr struct {
	_    [0]uint32 // aligns it as a rawSockaddr
	name syscall.RawSockaddrAny
}

func (a *sendAddr) send(s *DatagramSocket, d *Datagram, messages []byte) error {
	var moved uint32
	data := wsaBuf(d.Bytes)
	message := windows.WSAMsg{Buffers: &data, BufferCount: 1, Control: wsaBuf(messages)}
	if !s.Connected {
		message.Name, message.Namelen = &a.name, int32((*rawSockaddr)(unsafe.Pointer(&a.name)).set(s, d.Peer))
	}
	return datagramError("wsasendmsg", windows.WSASendMsg(windows.Handle(s.FD), &message, 0, &moved, nil, nil))
}

func setOptionBytes(fd, level, option int, value []byte) error {
	return callError("setsockopt", windows.Setsockopt(windows.Handle(fd), int32(level), int32(option), &value[0], int32(len(value))))
}

func isDatagramSocket(fd int) bool {
	socketType, err := windows.GetsockoptInt(windows.Handle(fd), windows.SOL_SOCKET, soType)
	return err == nil && socketType == windows.SOCK_DGRAM
}

// datagramError reports a closed port as ECONNREFUSED, as other systems do.
func datagramError(call string, err error) error {
	if errors.Is(err, windows.WSAECONNRESET) {
		err = windows.WSAECONNREFUSED
	}
	return callError(call, err)
}
