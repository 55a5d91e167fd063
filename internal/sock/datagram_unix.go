//go:build unix

package sock

import (
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

var format6 = controlFormat{level: unix.IPPROTO_IPV6, option: unix.IPV6_RECVPKTINFO, kind: unix.IPV6_PKTINFO, size: size6}

// fitLargestDatagram enlarges buffers that are too small for one. macOS and the BSDs refuse to send
// more than the send buffer holds, which is 9,216 bytes at first, and drop what exceeds the receive
// buffer.
func (u *UDP) fitLargestDatagram() {
	const enough = MaxDatagram + 1<<10 // for its address and control messages too
	for _, option := range [...]int{unix.SO_SNDBUF, unix.SO_RCVBUF} {
		if size, err := unix.GetsockoptInt(u.FD, unix.SOL_SOCKET, option); err == nil && size < enough {
			_ = setOption(u.FD, unix.SOL_SOCKET, option, enough)
		}
	}
}

// put begins a message in the given format, and returns it and its zeroed data.
func (b *controlBuffer) put(f *controlFormat) (message, data []byte) {
	message = b.bytes[:unix.CmsgSpace(f.size)]
	clear(message)
	header := (*unix.Cmsghdr)(unsafe.Pointer(&b.bytes))
	header.Level, header.Type = int32(f.level), int32(f.kind)
	header.SetLen(unix.CmsgLen(f.size))
	return message, message[unix.CmsgLen(0):]
}

// nextControl splits off the first message. One that was cut short has no data, and is the last.
func nextControl(messages []byte) (level, kind int, data, rest []byte) {
	if len(messages) < unix.CmsgLen(0) {
		return 0, 0, nil, nil
	}
	header, data, rest, _ := unix.ParseOneSocketControlMessage(messages)
	return int(header.Level), int(header.Type), data, rest
}

// receiveOne and send use package syscall, because on Solaris the wrappers of package unix pass
// the length of the control messages without their address. Both packages allocate the sender's address.
func receiveOne(u *UDP, p, control []byte) (n int, peer Addr, messages []byte, err error) {
	var from syscall.Sockaddr
	var used int
	n, err = retry("recvmsg", func() (n int, err error) {
		n, used, _, from, err = syscall.Recvmsg(u.FD, p, control, unix.MSG_DONTWAIT)
		return n, err
	})
	switch from := from.(type) {
	case *syscall.SockaddrInet4:
		peer = addrOf4(from.Addr[:], uint16(from.Port))
	case *syscall.SockaddrInet6:
		peer = Addr{from.Addr, from.ZoneId, uint16(from.Port), true}
	}
	return n, peer, control[:used], err
}

// A sendAddr holds the peer's address, which each send would otherwise allocate.
type sendAddr struct {
	v4 syscall.SockaddrInet4
	v6 syscall.SockaddrInet6
}

func (d *sendAddr) send(u *UDP, p []byte, peer Addr, messages []byte) error {
	if len(p) == 0 && runtime.GOOS != "linux" {
		messages = nil // with control messages, the wrapper would add a byte to the datagram
	}
	var to syscall.Sockaddr
	switch {
	case u.Connected:
	case u.IPv6:
		d.v6 = syscall.SockaddrInet6{Addr: peer.ip, Port: int(peer.port), ZoneId: peer.zone}
		to = &d.v6
	default:
		d.v4 = syscall.SockaddrInet4{Addr: [4]byte(peer.ip[12:]), Port: int(peer.port)}
		to = &d.v4
	}
	_, err := retry("sendmsg", func() (int, error) { return syscall.SendmsgN(u.FD, p, messages, to, unix.MSG_DONTWAIT) })
	return err
}
