//go:build unix

package sock

import (
	"net"
	"testing"

	"example.com/eddy/internal/testing/assert"

	"golang.org/x/sys/unix"
)

func TestBuffersGrowToFitTheLargestDatagramAndNeverShrink(t *testing.T) {
	for _, first := range []int{9216, 100 << 10} {
		conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		assert.OK(t, err)
		defer conn.Close()
		s := DatagramSocket{FD: own(t, conn)}
		for _, option := range []int{unix.SO_SNDBUF, unix.SO_RCVBUF} {
			assert.OK(t, setOption(s.FD, unix.SOL_SOCKET, option, first))
			before, err := unix.GetsockoptInt(s.FD, unix.SOL_SOCKET, option)
			assert.OK(t, err)
			s.fitLargestDatagram()
			if size, err := unix.GetsockoptInt(s.FD, unix.SOL_SOCKET, option); err != nil || size < max(before, MaxDatagram) {
				t.Errorf("a buffer of %d bytes became one of %d, with error %v", before, size, err)
			}
		}
	}
}
