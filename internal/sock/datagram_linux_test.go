package sock

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/testing/assert"
)

func TestCoalescingStaysOnWhileTheQueueNeverEmpties(t *testing.T) {
	s := assert.Must(OS.ListenDatagrams("udp", "127.0.0.1:0", DatagramSetup{}))
	defer OS.Close(s.FD)
	isOn := func() bool { return assert.Must(unix.GetsockoptInt(s.FD, unix.IPPROTO_UDP, unix.UDP_GRO)) == 1 }
	if _, err := unix.GetsockoptInt(s.FD, unix.IPPROTO_UDP, unix.UDP_GRO); err != nil {
		t.Skipf("this kernel or emulator cannot read UDP_GRO: %v", err)
	}
	assert.OK(t, s.setGRO(1))
	sender := assert.Must(net.Dial("udp", s.Local.String()))
	defer sender.Close()
	unread := 0
	fill := func() {
		for ; unread < MaxBatch; unread++ {
			assert.Must(sender.Write(make([]byte, 1400)))
		}
	}
	take := func(batch []Datagram, err error) {
		assert.OK(t, err)
		unread -= len(batch)
	}

	fill()
	assert.ErrorIs(t, OS.StopCoalescing(&s, func(batch []Datagram, err error) {
		take(batch, err)
		fill()
	}), errStillCoalescing)
	assert.Equal(t, "UDP_GRO after the failure", isOn(), true)

	assert.OK(t, OS.StopCoalescing(&s, take))
	assert.Equal(t, "UDP_GRO after the second try", isOn(), false)
	assert.Equal(t, "the datagrams not passed on", unread, 0)
}
