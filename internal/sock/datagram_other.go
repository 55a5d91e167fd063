//go:build !linux

package sock

import (
	"encoding/binary"
	"fmt"
	"net"
)

// Only Linux moves runs of datagrams as one message.
type offload struct{} //nolint:unused // the type of a field that only Linux uses

func (*system) StopCoalescing(*DatagramSocket, func([]Datagram, error)) error { return nil }

// limitToOwnGroups has nothing to do: these systems deliver only the groups that a socket has joined.
func (*DatagramSocket) limitToOwnGroups() {}

// request4 returns an ip_mreq, which names the interface by one of its addresses.
func request4(group [4]byte, ifi *net.Interface) ([]byte, error) {
	if ifi == nil {
		return binary.BigEndian.AppendUint32(group[:], 0), nil
	}
	addrs, err := ifi.Addrs()
	if err != nil {
		return nil, err
	}
	for _, addr := range addrs {
		if network, ok := addr.(*net.IPNet); ok && network.IP.To4() != nil {
			return append(group[:], network.IP.To4()...), nil
		}
	}
	return nil, fmt.Errorf("the interface %s has no IPv4 address", ifi.Name)
}
