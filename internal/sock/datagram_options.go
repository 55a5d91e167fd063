package sock

import (
	"encoding/binary"
	"net"
	"net/netip"
	"runtime"
	"syscall"
)

func (*system) SetReadBuffer(s *DatagramSocket, bytes int) error {
	return setOption(s.FD, syscall.SOL_SOCKET, syscall.SO_RCVBUF, bytes)
}

func (*system) SetWriteBuffer(s *DatagramSocket, bytes int) error {
	return setOption(s.FD, syscall.SOL_SOCKET, syscall.SO_SNDBUF, bytes)
}

func (*system) SetMembership(s *DatagramSocket, ifi *net.Interface, group netip.Addr, member bool) (err error) {
	level, option, leave := syscall.IPPROTO_IPV6, syscall.IPV6_JOIN_GROUP, syscall.IPV6_LEAVE_GROUP
	request := binary.NativeEndian.AppendUint32(group.AsSlice(), uint32(indexOf(ifi))) // an ipv6_mreq
	if group.Is4() {
		level, option, leave = syscall.IPPROTO_IP, syscall.IP_ADD_MEMBERSHIP, syscall.IP_DROP_MEMBERSHIP
		if request, err = request4(group.As4(), ifi); err != nil {
			return err
		}
	}
	if !member {
		option = leave
	}
	if err = setOptionBytes(s.FD, level, option, request); err == nil {
		s.limitToOwnGroups()
	}
	return err
}

func (*system) SetMulticastInterface(s *DatagramSocket, ifi *net.Interface) error {
	request, err := request4([4]byte{}, ifi)
	if err == nil {
		if !isLinux {
			request = request[4:] // the interface's address alone
		}
		err = setOptionBytes(s.FD, syscall.IPPROTO_IP, syscall.IP_MULTICAST_IF, request)
	}
	return s.alsoForIPv6(err, syscall.IPV6_MULTICAST_IF, indexOf(ifi))
}

func (*system) SetMulticastHops(s *DatagramSocket, hops uint8) error {
	return s.alsoForIPv6(s.setByteOption(syscall.IP_MULTICAST_TTL, hops), syscall.IPV6_MULTICAST_HOPS, int(hops))
}

func (*system) SetMulticastLoopback(s *DatagramSocket, on bool) error {
	var value uint8
	if on {
		value = 1
	}
	return s.alsoForIPv6(s.setByteOption(syscall.IP_MULTICAST_LOOP, value), syscall.IPV6_MULTICAST_LOOP, int(value))
}

// setByteOption sets an option of IPv4 that some Unix systems take only as one byte.
func (s *DatagramSocket) setByteOption(option int, value uint8) error {
	if runtime.GOOS == "windows" || isLinux {
		return setOption(s.FD, syscall.IPPROTO_IP, option, int(value))
	}
	return setOptionBytes(s.FD, syscall.IPPROTO_IP, option, []byte{value})
}

// alsoForIPv6 follows the setting of an option of IPv4, whose result is err4. An IPv6 socket needs that
// one only for its IPv4 traffic, and not every system lets it have it.
func (s *DatagramSocket) alsoForIPv6(err4 error, option, value int) error {
	if !s.IPv6 {
		return err4
	}
	return setOption(s.FD, syscall.IPPROTO_IPV6, option, value)
}

func indexOf(ifi *net.Interface) int {
	if ifi == nil {
		return 0
	}
	return ifi.Index
}
