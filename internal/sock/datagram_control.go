package sock

import (
	"encoding/binary"
	"net"
	"net/netip"
	"runtime"
)

// A wildcard socket sends from whichever address the route to the peer suggests, and a peer drops
// an answer that does not come from the address it asked. So the local address travels with each
// datagram, in a control message.

// A controlFormat is the layout of that message for one IP version.
type controlFormat struct {
	level, option int // the socket option that asks for it
	kind, size    int
	dest, source  int // offsets of the address in a received message, and in a sent one
}

// The IPv6 format is the same everywhere: an address, and then an interface's index.
const size6 = 16 + 4

func (f *controlFormat) matches(level, kind int, data []byte) bool {
	return level == f.level && kind == f.kind && len(data) >= f.size
}

func (s *DatagramSocket) enableLocalAddr() error {
	if !s.IPv6 {
		return setOption(s.FD, format4.level, format4.option, 1)
	}
	// Linux and Windows report a dual-stack socket's IPv4 traffic in the IPv4 format. Systems that
	// refuse the option use the IPv6 format for it.
	_ = setOption(s.FD, format4.level, format4.option, 1)
	return setOption(s.FD, format6.level, format6.option, 1)
}

// A controlBuffer holds the control messages of one datagram. It has room for those that the first
// owner of an adopted socket may have asked for, which would otherwise crowd out the address.
type controlBuffer struct {
	_     [0]uintptr // aligns the headers
	bytes [512]byte
}

// receiveSpace returns where to receive control messages, or nil if s needs none. Without space the
// system closes any descriptors that are sent to a Unix socket.
func (b *controlBuffer) receiveSpace(s *DatagramSocket) []byte {
	if !s.Wildcard {
		return nil
	}
	return b.bytes[:]
}

// sourceMessage returns the control message that sets the source address to local, or nil if local
// is not valid.
func (b *controlBuffer) sourceMessage(s *DatagramSocket, local Addr) []byte {
	const optionsFollowSocket = runtime.GOOS == "illumos" || runtime.GOOS == "solaris"
	switch {
	case !local.valid:
		return nil
	case !local.is4() || s.IPv6 && optionsFollowSocket:
		message, data := b.put(0, &format6)
		copy(data, local.ip[:])
		binary.NativeEndian.PutUint32(data[16:], local.zone)
		return message
	}
	message, data := b.put(0, &format4)
	copy(data[format4.source:], local.ip[12:])
	return message
}

// parseLocal returns the address from which to answer a datagram that came with these messages, or
// none if the system must choose: nothing can be sent from a multicast or a broadcast address.
func parseLocal(messages []byte, known *broadcastCache) (local Addr) {
	for len(messages) > 0 {
		level, kind, data, rest := nextControl(messages)
		messages = rest
		switch {
		case format4.matches(level, kind, data):
			// Linux supplies the address to reply from, unless the datagram came before the option was set.
			if source := data[format4.source:]; runtime.GOOS == "linux" && [4]byte(source) != [4]byte{} {
				return addrOf4(source, 0)
			}
			local = addrOf4(data[format4.dest:], 0)
		case format6.matches(level, kind, data):
			local = Addr{ip: [16]byte(data), valid: true}
			if !local.is4() && netip.AddrFrom16(local.ip).IsLinkLocalUnicast() {
				local.zone = binary.NativeEndian.Uint32(data[16:])
			}
		}
	}
	if ip := netip.AddrFrom16(local.ip).Unmap(); ip.IsMulticast() || ip.IsUnspecified() || ip.Is4() && known.has(ip.As4()) {
		return Addr{}
	}
	return local
}

// A broadcastCache remembers which IPv4 addresses are broadcast addresses. Finding out takes the
// interfaces' masks, and listing those is slow.
type broadcastCache map[[4]byte]bool

func (b *broadcastCache) has(ip [4]byte) bool {
	const (
		hostBits   = 3 // the smallest network that has a broadcast address has two host bits
		maxEntries = 1024
	)
	if ip[3]&hostBits != hostBits {
		return false
	}
	is, ok := (*b)[ip]
	if !ok {
		if *b == nil || len(*b) == maxEntries {
			*b = make(broadcastCache)
		}
		is = isBroadcast(net.IPv4(ip[0], ip[1], ip[2], ip[3]).To4())
		(*b)[ip] = is
	}
	return is
}

func isBroadcast(ip net.IP) bool {
	addrs, _ := net.InterfaceAddrs() // without them, a wrong guess shows when the answer is sent
	for _, addr := range addrs {
		if network, ok := addr.(*net.IPNet); ok && network.Contains(ip) {
			ones, bits := network.Mask.Size()
			if host := uint32(1)<<(bits-ones) - 1; host > 1 && binary.BigEndian.Uint32(ip)&host == host {
				return true
			}
		}
	}
	return ip.Equal(net.IPv4bcast)
}
