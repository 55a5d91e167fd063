//go:build linux || windows

package sock

import (
	"encoding/binary"
	"syscall"
)

// A rawSockaddr is a sockaddr_in6, or the shorter sockaddr_in, as Linux and Windows lay them out.
type rawSockaddr struct {
	family uint16
	port   [2]byte
	ip4    [4]byte // for IPv6, the flow label
	ip6    [16]byte
	zone   uint32
}

// set stores a in the address family of u, and returns the length.
func (n *rawSockaddr) set(s *DatagramSocket, a Addr) int {
	const length4, length6 = 16, 28
	*n = rawSockaddr{}
	binary.BigEndian.PutUint16(n.port[:], a.port)
	if s.IPv6 {
		n.family, n.ip6, n.zone = syscall.AF_INET6, a.ip, a.zone
		return length6
	}
	n.family, n.ip4 = syscall.AF_INET, [4]byte(a.ip[12:])
	return length4
}

func (n *rawSockaddr) addr() Addr {
	port := binary.BigEndian.Uint16(n.port[:])
	switch n.family {
	case syscall.AF_INET:
		return addrOf4(n.ip4[:], port)
	case syscall.AF_INET6:
		return Addr{n.ip6, n.zone, port, true}
	}
	return Addr{}
}
