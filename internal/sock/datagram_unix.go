//go:build unix

package sock

import (
	"errors"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

var format6 = controlFormat{level: unix.IPPROTO_IPV6, option: unix.IPV6_RECVPKTINFO, kind: unix.IPV6_PKTINFO, size: size6}

// fitLargestDatagram enlarges buffers that are too small for one. macOS and the BSDs refuse to send
// more than the send buffer holds, which is 9,216 bytes at first, and drop what exceeds the receive
// buffer.
func (s *DatagramSocket) fitLargestDatagram() {
	const enough = MaxDatagram + 1<<10 // for its address and control messages too
	for _, option := range [...]int{unix.SO_SNDBUF, unix.SO_RCVBUF} {
		if size, err := unix.GetsockoptInt(s.FD, unix.SOL_SOCKET, option); err == nil && size < enough {
			_ = setOption(s.FD, unix.SOL_SOCKET, option, enough)
		}
	}
}

// put adds a message in the given format to those in the first used bytes. It returns all of them,
// and the zeroed data of the new one.
func (b *controlBuffer) put(used int, f *controlFormat) (messages, data []byte) {
	messages = b.bytes[:used+unix.CmsgSpace(f.size)]
	clear(messages[used:])
	header := (*unix.Cmsghdr)(unsafe.Pointer(&messages[used]))
	header.Level, header.Type = int32(f.level), int32(f.kind)
	header.SetLen(unix.CmsgLen(f.size))
	return messages, messages[used+unix.CmsgLen(0):]
}

// nextControl splits off the first message. One that was cut short has no data, and is the last.
func nextControl(messages []byte) (level, kind int, data, rest []byte) {
	if len(messages) < unix.CmsgLen(0) {
		return 0, 0, nil, nil
	}
	header, data, rest, _ := unix.ParseOneSocketControlMessage(messages)
	return int(header.Level), int(header.Type), data, rest
}

// receiveOne stores the sender in d. It and send use package syscall, because on Solaris the wrappers of
// package unix pass the length of the control messages without their address. Both packages allocate
// the sender's address.
func receiveOne(s *DatagramSocket, p, control []byte, d *Datagram) (n int, messages []byte, err error) {
	var from syscall.Sockaddr
	var used int
	n, err = retry("recvmsg", func() (n int, err error) {
		n, used, _, from, err = syscall.Recvmsg(s.FD, p, control, unix.MSG_DONTWAIT)
		return n, err
	})
	switch from := from.(type) {
	case *syscall.SockaddrInet4:
		d.Peer = addrOf4(from.Addr[:], uint16(from.Port))
	case *syscall.SockaddrInet6:
		d.Peer = Addr{from.Addr, from.ZoneId, uint16(from.Port), true}
	case *syscall.SockaddrUnix:
		d.Path = socketPath(from.Name)
	}
	return n, control[:used], err
}

// A sendAddr holds the peer's address, which each send would otherwise allocate.
type sendAddr struct {
	v4 syscall.SockaddrInet4
	v6 syscall.SockaddrInet6
}

func (a *sendAddr) send(s *DatagramSocket, d *Datagram, messages []byte) error {
	if len(d.Bytes) == 0 && runtime.GOOS != "linux" {
		messages = nil // with control messages, the wrapper would add a byte to the datagram
	}
	var to syscall.Sockaddr
	switch peer := d.Peer; {
	case s.Connected:
	case s.Unix:
		to = &syscall.SockaddrUnix{Name: d.Path}
	case s.IPv6:
		a.v6 = syscall.SockaddrInet6{Addr: peer.ip, Port: int(peer.port), ZoneId: peer.zone}
		to = &a.v6
	default:
		a.v4 = syscall.SockaddrInet4{Addr: [4]byte(peer.ip[12:]), Port: int(peer.port)}
		to = &a.v4
	}
	_, err := retry("sendmsg", func() (int, error) { return syscall.SendmsgN(s.FD, d.Bytes, messages, to, unix.MSG_DONTWAIT) })
	// Only Linux counts the peer's queue towards a Unix socket's readiness, and only a connected peer's.
	if s.Unix && (!isLinux || !s.Connected) && (errors.Is(err, ErrAgain) || errors.Is(err, unix.ENOBUFS)) {
		return ErrPeerFull
	}
	return err
}

func setOptionBytes(fd, level, option int, value []byte) error {
	return os.NewSyscallError("setsockopt", unix.SetsockoptString(fd, level, option, string(value)))
}

func isDatagramSocket(fd int) bool {
	socketType, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	return err == nil && socketType == unix.SOCK_DGRAM
}
