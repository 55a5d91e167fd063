//go:build unix

package packet_test

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/packet"
)

func (r *rig) newPath() string { return streamtest.Address(r.T, "unix") }

func (r *rig) listenUnix(config packet.Config) (*packet.Socket, packet.Peer) {
	r.Helper()
	path := r.newPath()
	return r.listenOn("unixgram", path, config), packet.Peer{Path: path}
}

func (r *rig) expectFile(path string, want bool) {
	r.Helper()
	_, err := os.Lstat(path)
	assert.Equal(r, "that the file exists", !errors.Is(err, fs.ErrNotExist), want)
}

func TestUnixEcho(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		server, to := r.listenUnix(packet.Config{})
		r.echo(server)
		from := r.newPath()
		client := assert.Must(r.dialAddress("unixgram", to.Path, packet.Config{LocalPath: from}))
		l, want := record(client), []string{"a", "", strings.Repeat("long", 500), "z"}
		l.after = func() { // so that the path must survive being held
			client.Pause()
			r.loop.After(0, client.Resume)
		}
		r.writeConnected(client, want...)
		r.expect(l, want...)
		assert.Equal(r, "the sender", l.peers[3], to)
		r.expectFile(from, true)
		client.Close()
		assert.OK(r, r.closedWith(l))
		r.expectFile(from, false)
		r.expectFile(to.Path, false)
	})
}

func TestUnixSenderWithoutANameCannotBeAnswered(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		server, to := r.listenUnix(packet.Config{MaxSize: 3})
		l := record(server)
		r.writeConnected(assert.Must(r.dialAddress("unixgram", to.Path, packet.Config{})), "hello")
		r.expect(l, "hel")
		_, err := server.WriteTo(nil, l.peers[0])
		r.expectError(err, "to an unnamed peer")
	})
}

func TestHopelessUnixDatagramIsRefusedAtOnce(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s, own := r.listenUnix(packet.Config{})
		udp, connected := r.listen(packet.Config{}), assert.Must(r.dialAddress("unixgram", own.Path, packet.Config{}))
		refusal := func(s *packet.Socket, size int, to packet.Peer) error {
			_, err := s.WriteTo(make([]byte, size), to)
			return err
		}
		r.expectError(refusal(s, 1, peer(udp)), "needs a path")
		r.expectError(refusal(udp, 1, own), "needs an address")
		assert.ErrorIs(r, refusal(s, 1<<16, own), syscall.EMSGSIZE)
		assert.ErrorIs(r, refusal(s, 1, packet.Peer{Path: strings.Repeat("x", 256)}), syscall.ENAMETOOLONG)
		assert.ErrorIs(r, refusal(connected, 1, packet.Peer{Path: "other"}), net.ErrWriteToConnected)
		assert.ErrorIs(r, s.JoinGroup(nil, groupA), errors.ErrUnsupported)
		assert.ErrorIs(r, s.SetMulticastTTL(1), errors.ErrUnsupported)
	})
}

func TestUnconnectedUnixSocketReportsAFullPeerAndGoesOn(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s, _ := r.listenUnix(packet.Config{})
		stuck, toStuck := r.listenUnix(packet.Config{})
		l, want := record(s), numbers(5000)
		r.write(s, packet.Peer{Path: r.newPath()}, "nobody there")
		r.write(s, toStuck, want...)
		r.until(func() bool { return l.drained > 0 })
		last := len(l.errs) - 1
		assert.ErrorIs(r, l.errs[0], syscall.ENOENT)
		assert.ErrorIs(r, l.errs[last], syscall.ENOBUFS)
		r.expectError(l.errs[last], toStuck.Path)
		r.expect(record(stuck), want[:len(want)-last]...)
	})
}

func TestConnectedUnixSocketWaitsForItsPeer(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		server, to := r.listenUnix(packet.Config{})
		client := assert.Must(r.dialAddress("unixgram", to.Path, packet.Config{}))
		l, want := record(client), numbers(1000)
		r.writeConnected(client, want...)
		r.spin()
		r.expect(record(server), want...)
		assert.Equal(r, "the errors", len(l.errs), 0)
	})
}

// A fullPeer stands in for a system that has no event for room at a Unix socket's peer.
type fullPeer struct {
	sock.DatagramIO
	tries int
}

func (f *fullPeer) Send(*sock.DatagramSocket, []sock.Datagram) (int, error) {
	f.tries++
	return 0, sock.ErrPeerFull
}

func TestFullPeerIsTriedOnATimer(t *testing.T) {
	r, clock := newVirtualRig(t)
	server, to := r.listenUnix(packet.Config{})
	client := assert.Must(r.dialAddress("unixgram", to.Path, packet.Config{}))
	full := &fullPeer{DatagramIO: r.gate.DatagramIO}
	r.gate.DatagramIO = full
	r.writeConnected(client, "a")
	for want := 1; want <= 3; want++ {
		r.spin()
		assert.Equal(t, "the tries", full.tries, want)
		clock.Advance(5 * time.Millisecond)
	}
	r.gate.DatagramIO = full.DatagramIO
	r.expect(record(server), "a")
}

func TestFailedUnixDialLeavesNoFile(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		from := r.newPath()
		_, err := r.dialAddress("unixgram", r.newPath(), packet.Config{LocalPath: from})
		assert.ErrorIs(r, err, syscall.ENOENT)
		r.expectFile(from, false)

		_, taken := r.listenUnix(packet.Config{})
		_, err = r.dialAddress("unixgram", taken.Path, packet.Config{LocalPath: taken.Path})
		assert.ErrorIs(r, err, syscall.EADDRINUSE)
		r.expectFile(taken.Path, true)
	})
}

func TestUnixSocketThatWasHandedOutKeepsItsName(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		old, to := r.listenUnix(packet.Config{})
		f := assert.Must(old.File())
		old.Close()
		r.spin()
		l := record(assert.Must(packet.AdoptFile(r.loop, f, packet.Config{})))
		sender, from := r.listenUnix(packet.Config{})
		r.write(sender, to, "a")
		r.expect(l, "a")
		assert.Equal(r, "the sender", l.peers[0], from)
		assert.OK(r, r.loop.Close())
		r.expectFile(to.Path, true)
	})
}

func socketPair(kind int) (a, b *os.File) {
	fds := assert.Must(syscall.Socketpair(syscall.AF_UNIX, kind, 0))
	return os.NewFile(uintptr(fds[0]), "a"), os.NewFile(uintptr(fds[1]), "b")
}

func TestAdoptFileTakesOnlyDatagramSockets(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		a, b := socketPair(syscall.SOCK_STREAM)
		_, err := packet.AdoptFile(r.loop, a, packet.Config{})
		assert.ErrorIs(r, err, errors.ErrUnsupported)
		assert.OK(r, errors.Join(a.Close(), b.Close()))

		a, b = socketPair(syscall.SOCK_DGRAM)
		r.echo(assert.Must(packet.AdoptFile(r.loop, a, packet.Config{})))
		client := assert.Must(packet.AdoptFile(r.loop, b, packet.Config{}))
		r.writeConnected(client, "hello")
		r.expect(record(client), "hello")
	})
}

func TestDescriptorSentToAUnixSocketIsClosed(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		a, b := socketPair(syscall.SOCK_DGRAM)
		defer b.Close()
		reader, writer, err := os.Pipe()
		assert.OK(r, err)
		defer reader.Close()
		assert.OK(r, syscall.Sendmsg(int(b.Fd()), []byte("x"), syscall.UnixRights(int(writer.Fd())), nil, 0))
		writer.Close()
		r.expect(record(assert.Must(packet.AdoptFile(r.loop, a, packet.Config{}))), "x")
		assert.OK(r, reader.SetDeadline(time.Now().Add(testTimeout)))
		_, err = reader.Read(make([]byte, 1))
		assert.ErrorIs(r, err, io.EOF)
	})
}
