package packet_test

import (
	"errors"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"syscall"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/wine"
	"example.com/eddy/packet"
)

func loopback() (*net.Interface, error) {
	all, err := net.Interfaces()
	for _, ifi := range all {
		if ifi.Flags&net.FlagLoopback != 0 {
			return &ifi, nil
		}
	}
	return nil, errors.Join(err, errors.New("there is no loopback interface"))
}

var groupA, groupB = netip.MustParseAddr("239.255.77.78"), netip.MustParseAddr("239.255.77.79")

// join makes s a member of the group on the loopback interface, and returns the group as a peer.
func (r *rig) join(s *packet.Socket, group netip.Addr) packet.Peer {
	r.Helper()
	r.needsOption(s.JoinGroup(assert.Must(loopback()), group))
	return packet.Peer{Addr: at(group.String(), s)}
}

// needsOption takes the result of setting a socket option.
func (r *rig) needsOption(err error) {
	r.Helper()
	if errors.Is(err, syscall.ENOPROTOOPT) {
		r.Skipf("this kernel or emulator lacks a socket option: %v", err)
	}
	assert.OK(r, err)
}

// multicaster returns a socket whose multicast datagrams stay on the loopback interface.
func (r *rig) multicaster() *packet.Socket {
	r.Helper()
	s := r.listen(packet.Config{})
	r.needsOption(s.SetMulticastInterface(assert.Must(loopback())))
	assert.OK(r, s.SetMulticastTTL(0))
	assert.OK(r, s.SetMulticastLoopback(true))
	return s
}

func TestMembersGetTheirOwnGroupsUntilTheyLeave(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		first := r.listenOn("udp4", groupA.String()+":0", packet.Config{})
		second := r.listenOn("udp4", at(groupA.String(), first).String(), packet.Config{})
		a, b := r.join(first, groupA), r.join(second, groupB)
		r.join(second, groupA)
		firstLog, secondLog, sender := record(first), record(second), r.multicaster()
		r.write(sender, a, numbers(10)...)
		r.expect(firstLog, numbers(10)...)
		r.expect(secondLog, numbers(10)...)

		assert.OK(r, second.LeaveGroup(assert.Must(loopback()), groupA))
		if wine.Running {
			r.Skip("Wine leaves it to Linux, which delivers the groups of other sockets too")
		}
		r.write(sender, a, "10")
		r.write(sender, b, "b")
		r.expect(firstLog, numbers(11)...)
		r.expect(secondLog, append(numbers(10), "b")...)
		if second.LeaveGroup(assert.Must(loopback()), groupA) == nil {
			r.Error("leaving twice did not fail")
		}
	})
}

func TestJoiningSaysWhyItCannotWork(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s := r.listen(packet.Config{})
		for group, want := range map[string]string{
			"127.0.0.1":     "not a multicast address",
			"ff01::114%lo":  "without a zone",
			"ff01::114":     "IPv4 socket",
			groupA.String(): "bound to one address",
		} {
			r.expectError(s.JoinGroup(assert.Must(loopback()), netip.MustParseAddr(group)), want)
		}
	})
}

func TestMulticastOptionWaitsForEarlierOutput(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s, sink := r.listen(packet.Config{MaxWrite: 1}), r.conn("127.0.0.1:0")
		l := record(s)
		r.write(s, peerAt(sink), "a", "b", "c")
		r.gate.room = 2
		assert.ErrorIs(r, s.SetMulticastTTL(0), packet.ErrFull)
		r.read(sink, "a", "b")
		r.gate.room = 1
		r.until(func() bool { return l.drained > 0 })
		assert.OK(r, s.SetMulticastTTL(0))
		r.read(sink, "c")
	})
}

func TestFailureWhileSettingAnOptionIsReportedFromTheLoop(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s, _, _, bad := r.unsendable()
		l := record(s)
		r.write(s, bad, "reported to Error")
		assert.OK(r, s.SetMulticastTTL(0))
		assert.Equal(r, "the errors inside the call", len(l.errs), 0)
		r.spin()
		assert.MustEqual(r, "the errors afterwards", len(l.errs), 1)
		r.write(s, bad, "reported to Closed")
		assert.OK(r, s.SetMulticastTTL(0))
		s.Close()
		errno, _ := errors.AsType[syscall.Errno](l.errs[0])
		r.expectUnsent(r.closedWith(l), 1, errno)
	})
}

func TestOptionsFailAfterClose(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s := r.listen(packet.Config{})
		raw := assert.Must(s.SyscallConn())
		assert.ErrorIs(r, raw.Read(func(uintptr) bool { return true }), errors.ErrUnsupported)
		assert.ErrorIs(r, s.SetReadBuffer(0), syscall.EINVAL)
		assert.OK(r, s.SetReadBuffer(100<<10))
		assert.OK(r, s.SetWriteBuffer(100<<10))
		s.Close()
		_, rawErr := s.SyscallConn()
		_, fileErr := s.File()
		controlErr := raw.Control(func(uintptr) { r.Error("Control ran") })
		for _, err := range []error{rawErr, fileErr, controlErr, s.SetWriteBuffer(1), s.JoinGroup(nil, groupA), s.SetMulticastTTL(1)} {
			assert.ErrorIs(r, err, net.ErrClosed)
		}
	})
}

func TestControlSeesEachNewSocketAndCanRefuseIt(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		var seen []string
		var verdict error
		config := packet.Config{Control: new(func(network, address string, c syscall.RawConn) error {
			return errors.Join(verdict, c.Control(func(uintptr) { seen = append(seen, network+" "+address) }))
		})}
		to := r.listenOn("udp", "127.0.0.1:0", config).LocalAddr()
		assert.Must(packet.Dial(r.loop, to, config))
		if want := []string{"udp4 127.0.0.1:0", "udp4 " + to.String()}; !slices.Equal(seen, want) {
			r.Errorf("Control saw %q, want %q", seen, want)
		}
		verdict = errors.New("refused")
		_, err := packet.Listen(r.loop, "udp", "127.0.0.1:0", config)
		assert.ErrorIs(r, err, verdict)
		_, err = packet.Dial(r.loop, to, config)
		assert.ErrorIs(r, err, verdict)
		assert.Equal(r, "that the Config equals the zero one", config == packet.Config{}, false)
	})
}

func TestReusePortSharesTheSenders(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		config := packet.Config{ReusePort: true}
		first, err := packet.Listen(r.loop, "udp", "127.0.0.1:0", config)
		if !slices.Contains([]string{"linux", "freebsd", "dragonfly"}, runtime.GOOS) {
			assert.ErrorIs(r, err, errors.ErrUnsupported)
			return
		}
		assert.OK(r, err)
		a, b := record(first), record(r.listenOn("udp", first.LocalAddr().String(), config))
		const senders = 40
		for range senders {
			r.send(first.LocalAddr(), "x")
		}
		r.until(func() bool { return len(a.texts)+len(b.texts) == senders })
		if len(a.texts) == 0 || len(b.texts) == 0 {
			r.Errorf("the sockets got %d and %d", len(a.texts), len(b.texts))
		}
		_, err = packet.Listen(r.loop, "udp", first.LocalAddr().String(), packet.Config{})
		assert.ErrorIs(r, err, syscall.EADDRINUSE)
	})
}

func TestRunEndsWithoutASocketThatDoesNotKeepItAlive(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s, sink := r.listen(packet.Config{MaxWrite: 1}), r.conn("127.0.0.1:0")
		l := record(s)
		s.SetKeepLoopAlive(false)
		assert.OK(r, r.loop.Run(r.Context()))
		r.write(s, peerAt(sink), numbers(5)...)
		s.Close()
		assert.OK(r, r.loop.Run(r.Context()))
		assert.Equal(r, "the calls of Closed", len(l.closed), 1)
		r.read(sink, numbers(5)...)
	})
}

func TestFileCarriesTheSocketToItsNextOwner(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		old := r.listen(packet.Config{})
		r.send(old.LocalAddr(), "before")
		f, err := old.File()
		if runtime.GOOS == "windows" {
			assert.ErrorIs(r, err, errors.ErrUnsupported)
			return
		}
		assert.OK(r, err)
		old.Close()
		r.spin()
		r.send(old.LocalAddr(), "between")
		_, err = packet.AdoptFile(r.loop, f, packet.Config{MaxRead: -1})
		r.expectError(err, "negative")
		next := assert.Must(packet.AdoptFile(r.loop, f, packet.Config{}))
		assert.Equal(r, "the address", next.LocalAddr(), old.LocalAddr())
		r.expect(record(next), "before", "between")
		r.expectError(f.Close(), "already closed")
	})
}
