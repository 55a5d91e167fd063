package sock

import (
	"encoding/binary"
	"net"

	"golang.org/x/sys/unix"
)

// limitToOwnGroups makes Linux act as other systems do. By default it delivers every group that any
// socket of the machine has joined. IPv6 has had the option since Linux 4.20.
func (u *UDP) limitToOwnGroups() {
	_ = setOption(u.FD, unix.IPPROTO_IP, unix.IP_MULTICAST_ALL, 0)
	_ = setOption(u.FD, unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_ALL, 0)
}

// request4 returns an ip_mreqn, which names the interface by its index.
func request4(group [4]byte, ifi *net.Interface) ([]byte, error) {
	return binary.NativeEndian.AppendUint32(append(group[:], 0, 0, 0, 0), uint32(indexOf(ifi))), nil
}
