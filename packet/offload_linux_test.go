package packet_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/packet"
)

// newOffloadRig skips the test if the kernel cannot move runs.
func newOffloadRig(t *testing.T) *rig {
	r := newRig(t, sock.OS.NewDatagramIO(), eddytest.NewLoop(t, eddy.Config{}))
	conn := r.conn("127.0.0.1:0")
	for _, option := range []int{unix.UDP_SEGMENT, unix.UDP_GRO} {
		r.option(conn, unix.IPPROTO_UDP, option)
	}
	return r
}

func (r *rig) option(conn syscall.Conn, level, option int) (value int) {
	r.Helper()
	raw, err := conn.SyscallConn()
	assert.OK(r, err)
	assert.OK(r, raw.Control(func(fd uintptr) { value, err = unix.GetsockoptInt(int(fd), level, option) }))
	if errors.Is(err, unix.ENOPROTOOPT) || errors.Is(err, unix.EOPNOTSUPP) {
		r.Skipf("this kernel or emulator cannot read socket option %d at level %d", option, level)
	}
	assert.OK(r, err)
	return value
}

// run returns n different texts of one size.
func run(n, size int) (texts []string) {
	for i := range n {
		texts = append(texts, fmt.Sprintf("%0*d", size, i))
	}
	return texts
}

// coalescing returns a socket that has received a run, and so has UDP_GRO on, and the sender.
func (r *rig) coalescing(address string, config packet.Config) (s, sender *packet.Socket) {
	r.Helper()
	s = r.listenOn("udp", address, config)
	sender = r.dial(at("127.0.0.1", s))
	assert.Equal(r, "UDP_GRO before any run", r.option(s, unix.IPPROTO_UDP, unix.UDP_GRO), 0)
	r.writeConnected(sender, run(8, 1)...)
	r.expect(record(s), run(8, 1)...)
	assert.MustEqual(r, "UDP_GRO after a run", r.option(s, unix.IPPROTO_UDP, unix.UDP_GRO), 1)
	return s, sender
}

// coalescingConn returns a socket of package net that reads each run as one message.
func (r *rig) coalescingConn(address string) *net.UDPConn {
	conn := r.conn(address)
	r.setOption(conn, unix.IPPROTO_UDP, unix.UDP_GRO, 1)
	return conn
}

func TestRunsLeaveAsOneMessageEach(t *testing.T) {
	r := newOffloadRig(t)
	s, a, b := r.listen(packet.Config{}), r.coalescingConn("127.0.0.1:0"), r.coalescingConn("127.0.0.1:0")
	r.write(s, peerAt(a), "aa", "bb", "c", "d", "e", "", "", "f", "gg", "hh")
	r.write(s, peerAt(b), "ii", "jj")
	r.write(s, peerAt(a), "kk")
	large := run(3, 30000)
	r.write(s, peerAt(b), large...)
	r.spin()
	r.read(a, "aabbc", "de", "", "", "f", "gghh", "kk")
	r.read(b, "iijj", large[0]+large[1], large[2])
}

func TestRunsKeepTheirBoundariesAndOrder(t *testing.T) {
	r := newOffloadRig(t)
	s, sender := r.coalescing(":0", packet.Config{})
	r.echo(s)
	l, random := record(sender), rand.New(rand.NewPCG(1, 2))
	var want []string
	for range 100 {
		for range 3 {
			texts := make([]string, 1+random.IntN(12))
			size := []int{0, 1, 2, 700, 1200}[random.IntN(5)]
			for i := range texts {
				texts[i] = strings.Repeat(string(rune('a'+random.IntN(26))), size)
			}
			r.writeConnected(sender, texts...)
			want = append(want, texts...)
		}
		r.until(func() bool { return len(l.texts) >= len(want) })
	}
	r.expect(l, want...)
}

func TestRunIsAnsweredFromTheAddressAsked(t *testing.T) {
	r := newOffloadRig(t)
	s, _ := r.coalescing(":0", packet.Config{})
	r.echo(s)
	client := r.listen(packet.Config{})
	l, hosts := record(client), []string{"127.0.0.2", "127.0.0.3"}
	for _, host := range hosts {
		r.write(client, packet.Peer{Addr: at(host, s)}, run(5, 9)...)
	}
	r.expect(l, slices.Repeat(run(5, 9), 2)...)
	for i, from := range l.peers {
		assert.Equal(t, "the sender", from.Addr, at(hosts[i/5], s))
	}
}

func TestEachDatagramOfARunIsTruncated(t *testing.T) {
	r := newOffloadRig(t)
	s, sender := r.coalescing("127.0.0.1:0", packet.Config{MaxSize: 3})
	l := new(log)
	s.SetHandler(&packet.Handler{Data: func(_ *packet.Socket, d packet.Datagram) {
		l.texts = append(l.texts, fmt.Sprint(string(append(d.Bytes, ' ')), d.Truncated))
	}})
	r.writeConnected(sender, "aaaaa", "bbbbb", "cccc", "ddddd", "eee", "fff", "ggg", "h")
	r.expect(l, "aaa true", "bbb true", "ccc true", "ddd true", "eee false", "fff false", "ggg false", "h false")
}

func TestMaxReadCountsTheDatagramsOfARun(t *testing.T) {
	r := newOffloadRig(t)
	s, sender := r.coalescing("127.0.0.1:0", packet.Config{MaxRead: 5})
	l, counts := record(s), map[uint64]int{}
	l.after = func() { counts[r.loop.Iterations()]++ }
	r.writeConnected(sender, run(100, 50)...)
	r.expect(l, run(100, 50)...)
	for _, n := range counts {
		assert.Equal(t, "the datagrams of one iteration", n, 5)
	}
}

func TestPauseAndCloseActInTheMiddleOfARun(t *testing.T) {
	r := newOffloadRig(t)
	s, sender := r.coalescing("127.0.0.1:0", packet.Config{})
	l, want := record(s), run(20, 100)
	l.after = s.Pause
	r.writeConnected(sender, want...)
	r.expect(l, want[:1]...)
	r.coalescing("127.0.0.1:0", packet.Config{}) // overwrites what the loop shares
	l.after = func() {
		if len(l.texts) == 10 {
			s.Close()
		}
	}
	s.Resume()
	r.expect(l, want[:10]...)
	assert.OK(t, r.closedWith(l))
}

func TestRefusedSegmentationLosesNothing(t *testing.T) {
	for _, c := range []struct {
		name, address        string
		level, option, value int
	}{
		{"without checksums", "127.0.0.1:0", unix.SOL_SOCKET, unix.SO_NO_CHECK, 1},
		{"in fragments", "[::1]:0", unix.IPPROTO_IPV6, unix.IPV6_MTU, 1280},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newOffloadRig(t)
			r.needs(netip.MustParseAddrPort(c.address).Addr().String())
			sink := r.coalescingConn(c.address)
			for _, s := range []*packet.Socket{r.listenOn("udp", c.address, packet.Config{}), r.dial(peerAt(sink).Addr)} {
				r.setOption(s, c.level, c.option, c.value)
				l, want := record(s), append([]string{"first"}, run(10, 1400)...)
				r.write(s, peerAt(sink), want...)
				r.spin()
				r.read(sink, want...)
				assert.Equal(t, "the errors", len(l.errs), 0)
			}
		})
	}
}

func TestSegmentationResumesAfterARefusal(t *testing.T) {
	r := newOffloadRig(t)
	s, sink := r.listen(packet.Config{}), r.coalescingConn("127.0.0.1:0")
	r.setOption(s, unix.SOL_SOCKET, unix.SO_NO_CHECK, 1)
	plain := 0
	for buf := make([]byte, 2); plain <= 1+64; plain++ {
		r.write(s, peerAt(sink), "a", "b")
		r.spin()
		if string(buf[:assert.Must(sink.Read(buf))]) == "ab" {
			break
		}
		r.read(sink, "b")
		r.setOption(s, unix.SOL_SOCKET, unix.SO_NO_CHECK, 0)
	}
	// Under an emulator a signal can split a batch, which then counts twice.
	if plain < 56 || plain > 1+64 {
		t.Errorf("%d batches were sent without segmentation, want the refused one and 64 more", plain)
	}
}

func TestEachDatagramOfARefusedRunIsReported(t *testing.T) {
	r := newOffloadRig(t)
	s, sink, good, bad := r.unsendable()
	l := record(s)
	r.write(s, bad, "aa", "bb", "c")
	r.write(s, good, "dd", "ee")
	r.expect(sink, "dd", "ee")
	var sizes []int
	for _, err := range l.errs {
		if e, ok := errors.AsType[*packet.SendError](err); ok && e.To == bad {
			sizes = append(sizes, e.Bytes)
		}
	}
	if !slices.Equal(sizes, []int{2, 2, 1}) || len(l.errs) != 3 {
		t.Errorf("Error was told %v", l.errs)
	}
}

func TestOldRefusalIsReportedBeforeARun(t *testing.T) {
	r := newOffloadRig(t)
	s := r.closedPort()
	l := record(s)
	s.Pause()
	r.writeConnected(s, "lost")
	r.spin()
	sink := r.conn(s.RemoteAddr().String())
	r.writeConnected(s, run(5, 3)...)
	r.spin()
	r.read(sink, run(5, 3)...)
	r.expectRefusal(l)
}

func TestFileLeavesNoRunForTheNextReader(t *testing.T) {
	r := newOffloadRig(t)
	s, sender := r.coalescing("127.0.0.1:0", packet.Config{})
	s.Pause()
	r.writeConnected(sender, run(40, 10)...)
	r.spin()
	f := assert.Must(s.File())
	defer f.Close()
	assert.Equal(t, "UDP_GRO of the file", r.option(f, unix.IPPROTO_UDP, unix.UDP_GRO), 0)
	next := assert.Must(net.FileConn(f)).(*net.UDPConn)
	defer next.Close()
	r.writeConnected(sender, run(8, 2)...)
	r.spin()
	r.read(next, run(8, 2)...)

	s.Resume()
	r.writeConnected(sender, run(8, 3)...)
	r.expect(record(s), slices.Concat(run(40, 10), run(8, 3))...)
	assert.Equal(t, "UDP_GRO after another run", r.option(s, unix.IPPROTO_UDP, unix.UDP_GRO), 0)
}

func TestFileInDataKeepsTheOrderAndTheBorrowedBytes(t *testing.T) {
	for _, maxRead := range []int{20, 64} { // the datagram at hand has been held, or has just been read
		r := newOffloadRig(t)
		s, sender := r.coalescing("127.0.0.1:0", packet.Config{MaxRead: maxRead})
		l, want := new(log), run(200, 10)
		s.SetHandler(&packet.Handler{Data: func(s *packet.Socket, d packet.Datagram) {
			if len(l.texts) == 60 {
				assert.OK(t, assert.Must(s.File()).Close())
			}
			l.texts = append(l.texts, string(d.Bytes))
		}})
		r.writeConnected(sender, want...)
		r.expect(l, want...)
	}
}

func TestAdoptSplitsTheRunsThatAreWaiting(t *testing.T) {
	r := newOffloadRig(t)
	conn := r.coalescingConn("127.0.0.1:0")
	sender := r.dial(peerAt(conn).Addr)
	r.writeConnected(sender, "aaa", "bbb", "c")
	r.spin()
	s := assert.Must(packet.Adopt(r.loop, conn, packet.Config{MaxSize: 2}))
	r.expect(record(s), "aa", "bb", "c")
	assert.Equal(t, "UDP_GRO", r.option(s, unix.IPPROTO_UDP, unix.UDP_GRO), 0)
}

func TestCloseAfterFileAnswersWhatTheNextReaderCannotGet(t *testing.T) {
	for _, inData := range []bool{false, true} {
		r := newOffloadRig(t)
		s, sender := r.coalescing("127.0.0.1:0", packet.Config{MaxRead: 7})
		l, answers, want := record(s), record(sender), run(40, 10)
		var next *net.UDPConn
		handOver := func() {
			f := assert.Must(s.File())
			defer f.Close()
			next = assert.Must(net.FileConn(f)).(*net.UDPConn)
			s.Close()
			s.Close()
			r.send(s.LocalAddr(), "later")
		}
		l.after = func() {
			last := len(l.texts) - 1
			if inData && last == 0 {
				handOver()
			}
			r.write(s, l.peers[last], l.texts[last])
		}
		s.Pause()
		r.writeConnected(sender, want...)
		r.spin()
		s.Resume()
		if !inData {
			handOver()
		}
		r.until(func() bool { return len(l.closed) > 0 })
		assert.MustEqual(t, "the datagrams that Data saw", len(l.texts), len(want))
		r.expect(answers, want...)
		r.read(next, "later")
		assert.OK(t, next.Close())
		assert.OK(t, r.closedWith(l))
	}
}

func TestCloseAfterFileReportsWhatAPauseMakesItDrop(t *testing.T) {
	for _, pauseFirst := range []bool{true, false} {
		r := newOffloadRig(t)
		s, sender := r.coalescing("127.0.0.1:0", packet.Config{})
		l := record(s)
		s.Pause()
		r.writeConnected(sender, run(40, 10)...)
		r.spin()
		assert.OK(t, assert.Must(s.File()).Close())
		if !pauseFirst {
			s.Resume()
		}
		s.Close()
		s.Pause()
		r.expectError(r.closedWith(l), "40 received datagrams")
	}
}
