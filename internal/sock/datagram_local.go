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

// A controlForm is how a system spells that message for one IP version.
type controlForm struct {
	level, option int // the socket option that asks for it
	kind, size    int
	asked, source int // where the address lies in a received message, and in a sent one
}

// The IPv6 form is the same everywhere: an address, and then an interface's index.
const size6 = 16 + 4

func (f *controlForm) matches(level, kind int, data []byte) bool {
	return level == f.level && kind == f.kind && len(data) >= f.size
}

func (u *UDP) askForLocal() error {
	if !u.IPv6 {
		return setOption(u.FD, form4.level, form4.option, 1)
	}
	// Linux and Windows tell of a dual-stack socket's IPv4 traffic in the IPv4 form. Those that
	// refuse the option use the IPv6 form for it.
	_ = setOption(u.FD, form4.level, form4.option, 1)
	return setOption(u.FD, form6.level, form6.option, 1)
}

// A controlBuffer holds the control messages of one datagram. It has room for those that the first
// owner of an adopted socket may have asked for, which would otherwise crowd out the address.
type controlBuffer struct {
	_     [0]uintptr // aligns the headers
	bytes [512]byte
}

// room returns where to receive control messages, or nil if u needs none.
func (b *controlBuffer) room(u *UDP) []byte {
	if !u.Wildcard {
		return nil
	}
	return b.bytes[:]
}

// from returns the message that sends a datagram from local, or nil if that is no address.
func (b *controlBuffer) from(u *UDP, local Addr) []byte {
	const optionsFollowSocket = runtime.GOOS == "illumos" || runtime.GOOS == "solaris"
	switch {
	case !local.valid:
		return nil
	case !local.is4() || u.IPv6 && optionsFollowSocket:
		message, data := b.put(&form6)
		copy(data, local.ip[:])
		binary.NativeEndian.PutUint32(data[16:], local.zone)
		return message
	}
	message, data := b.put(&form4)
	copy(data[form4.source:], local.ip[12:])
	return message
}

// parseLocal returns the address from which to answer a datagram that came with these messages, or
// none if the system must choose: nothing can be sent from a group or a broadcast address.
func parseLocal(messages []byte, known *broadcasts) (local Addr) {
	for len(messages) > 0 {
		level, kind, data, rest := nextControl(messages)
		switch messages = rest; {
		case form4.matches(level, kind, data):
			// Linux works the answer out, unless the datagram came before the option was set.
			if source := data[form4.source:]; runtime.GOOS == "linux" && [4]byte(source) != [4]byte{} {
				return addrOf4(source, 0)
			}
			local = addrOf4(data[form4.asked:], 0)
		case form6.matches(level, kind, data):
			local = Addr{ip: [16]byte(data), valid: true}
			if !local.is4() && netip.AddrFrom16(local.ip).IsLinkLocalUnicast() {
				local.zone = binary.NativeEndian.Uint32(data[16:])
			}
		}
	}
	if !local.valid {
		return local
	}
	if ip := netip.AddrFrom16(local.ip).Unmap(); ip.IsMulticast() || ip.IsUnspecified() || ip.Is4() && known.has(ip.As4()) {
		return Addr{}
	}
	return local
}

// broadcasts remembers which IPv4 addresses are those of a whole network. Only the interfaces'
// masks tell, and to list those is slow.
type broadcasts map[[4]byte]bool

func (b *broadcasts) has(ip [4]byte) bool {
	const (
		hostBits   = 3 // the smallest network that has a broadcast address has two
		remembered = 1024
	)
	if ip[3]&hostBits != hostBits {
		return false
	}
	is, ok := (*b)[ip]
	if !ok {
		if *b == nil || len(*b) == remembered {
			*b = make(broadcasts)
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
