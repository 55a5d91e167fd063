package sock

import (
	"encoding/binary"
	"math/bits"
	"net"

	"golang.org/x/sys/unix"
)

// limitToOwnGroups makes Linux act as other systems do. By default it delivers every group that any
// socket of the machine has joined. IPv6 has had the option since Linux 4.20.
func (s *DatagramSocket) limitToOwnGroups() {
	_ = setOption(s.FD, unix.IPPROTO_IP, unix.IP_MULTICAST_ALL, 0)
	_ = setOption(s.FD, unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_ALL, 0)
}

// request4 returns an ip_mreqn, which names the interface by its index. That is padded to a word, which
// the kernel ignores and QEMU's user mode needs.
func request4(group [4]byte, ifi *net.Interface) ([]byte, error) {
	request := make([]byte, 8+bits.UintSize/8)
	copy(request, group[:])
	binary.NativeEndian.PutUint32(request[8:], uint32(indexOf(ifi)))
	return request, nil
}
