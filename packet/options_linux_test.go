package packet_test

import (
	"encoding/binary"
	"net/netip"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/packet"
)

func TestOptionsReachTheKernelForBothVersions(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		r.needs("::1")
		s, lo := r.listenOn("udp", ":0", packet.Config{}), assert.Must(loopback())
		r.join(s, groupA)
		r.join(s, netip.MustParseAddr("ff01::114"))
		assert.OK(r, s.LeaveGroup(lo, netip.MustParseAddr("ff01::114")))
		assert.OK(r, s.SetReadBuffer(10000))
		assert.OK(r, s.SetWriteBuffer(20000))
		r.needsOption(s.SetMulticastInterface(lo))
		assert.OK(r, s.SetMulticastTTL(200))
		assert.OK(r, s.SetMulticastLoopback(false))
		for name, c := range map[string]struct{ level, option, want int }{
			"SO_RCVBUF":           {unix.SOL_SOCKET, unix.SO_RCVBUF, 2 * 10000}, // doubled for bookkeeping
			"SO_SNDBUF":           {unix.SOL_SOCKET, unix.SO_SNDBUF, 2 * 20000},
			"IP_MULTICAST_TTL":    {unix.IPPROTO_IP, unix.IP_MULTICAST_TTL, 200},
			"IP_MULTICAST_LOOP":   {unix.IPPROTO_IP, unix.IP_MULTICAST_LOOP, 0},
			"IPV6_MULTICAST_HOPS": {unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_HOPS, 200},
			"IPV6_MULTICAST_LOOP": {unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_LOOP, 0},
			"IPV6_MULTICAST_IF":   {unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_IF, lo.Index},
		} {
			assert.Equal(r, name, r.option(s, c.level, c.option), c.want)
		}
	})
}

func TestEachMulticastHasTheTTLFromWhenItWasWritten(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		member := r.listenOn("udp4", ":0", packet.Config{})
		group, sender := r.join(member, groupA), r.multicaster()
		r.setOption(member, unix.IPPROTO_IP, unix.IP_RECVTTL, 1)
		for ttl := range uint8(3) {
			assert.OK(r, sender.SetMulticastTTL(ttl))
			r.write(sender, group, "x")
		}
		r.spin()
		assert.OK(r, assert.Must(member.SyscallConn()).Control(func(fd uintptr) {
			for want := range uint32(3) {
				control := make([]byte, 128)
				_, n, _, _, err := unix.Recvmsg(int(fd), make([]byte, 1), control, 0)
				assert.OK(r, err)
				messages := assert.Must(unix.ParseSocketControlMessage(control[:n]))
				assert.Equal(r, "the TTL", binary.NativeEndian.Uint32(messages[len(messages)-1].Data), want)
			}
		}))
	})
}
