package packet

import (
	"net"
	"os"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// Listen returns a socket that exchanges datagrams with any peer. The network is "udp", "udp4", "udp6"
// or "unixgram", and the address is as [net.ListenPacket] takes it: with no host, "udp" listens on IPv4
// and IPv6, and "udp6" on IPv6 alone. On OpenBSD and DragonFly, "udp" is then IPv4 alone. Looking up a
// host name blocks the caller.
//
// With a multicast address as its host, the socket listens on all addresses and shares its port with
// others that do so. It gets the group's datagrams after [Socket.JoinGroup].
//
// A Unix socket's file must not exist yet, and is removed when the socket closes. On Linux, what
// its peers have not read counts against its own write buffer, so some that never read can make writes to
// all of them fail.
func Listen(loop *eddy.Loop, network, address string, config Config) (*Socket, error) {
	loop.AssertOwner("Listen")
	return openNew(loop, "listen", network, address, config, sock.Calls.ListenDatagrams)
}

// An opener is the call that listens or dials.
type opener func(calls sock.Calls, network, address string, setup sock.DatagramSetup) (sock.DatagramSocket, error)

// openNew returns a new socket, which owns any file that binding it made.
func openNew(loop *eddy.Loop, op, network, address string, config Config, create opener) (*Socket, error) {
	setup, err := config.setup(network)
	if err != nil {
		return nil, &net.OpError{Op: op, Net: network, Err: err}
	}
	return open(loop, config, func(s *Socket) (err error) {
		s.conn, err = create(s.shared.calls, network, address, setup)
		if s.conn.LocalPath != "" {
			s.file = new(s.shared.calls.FindSocketFile(s.conn.LocalPath))
		}
		return err
	})
}

// Adopt takes over the socket of original, connected or not, and closes original. If it fails,
// original stays open.
//
// The socket keeps its unread datagrams, its multicast groups and its options. Only IP_RECVERR and
// UDP_GRO are turned off, and on macOS and the BSDs a buffer too small for the largest datagram is
// enlarged. UDP_GRO stays off, since another process may hold the socket and not expect it.
func Adopt(loop *eddy.Loop, original *net.UDPConn, config Config) (*Socket, error) {
	loop.AssertOwner("Adopt")
	s, err := adopt(loop, original, config)
	if err == nil {
		_ = original.Close()
	}
	return s, err
}

// AdoptFile is like [Adopt] for a file that holds a UDP or Unix datagram socket, such as one from
// [Socket.File] or from a service manager. A Unix socket's name stays in place when it closes.
func AdoptFile(loop *eddy.Loop, original *os.File, config Config) (*Socket, error) {
	loop.AssertOwner("AdoptFile")
	conn, err := net.FileConn(original)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	s, err := adopt(loop, conn, config)
	if err == nil {
		_ = original.Close()
	}
	return s, err
}

func adopt(loop *eddy.Loop, conn net.Conn, config Config) (*Socket, error) {
	s, err := open(loop, config, func(s *Socket) (err error) {
		s.conn, err = s.shared.calls.AdoptDatagrams(conn)
		return err
	})
	if err == nil {
		_ = s.stopCoalescing() // this socket works either way
	}
	return s, err
}

// File returns a duplicate of the socket, to pass to another process, which takes it with [AdoptFile]
// or [net.FilePacketConn]. The caller must close the file. The socket stays open, and each datagram goes
// to whichever holder reads it first. Closing a Unix socket no longer removes its name. On Windows the
// error matches [errors.ErrUnsupported].
//
// What this socket has already taken from the system cannot go to another holder. So from now on Close
// first delivers those datagrams to Data, and until then writes still work. If the socket is paused or
// has no Data, it closes at once, and Closed gets an error that counts the dropped datagrams.
//
// On Linux, File turns UDP_GRO off. If that was on, this socket must first take all that has arrived.
// File fails, and can be called again, if datagrams arrive faster than it can read.
func (s *Socket) File() (*os.File, error) {
	s.assertOwner("Socket.File")
	if s.closing {
		return nil, errClosed
	}
	if err := s.stopCoalescing(); err != nil {
		return nil, s.opError("file", err)
	}
	f, err := s.shared.calls.Export(s.conn.FD, s.network())
	if err == nil {
		s.file, s.exported = nil, true
	}
	return f, s.opError("file", err)
}

func (s *Socket) stopCoalescing() error {
	// Data may be running on bytes in the queue of undelivered datagrams, which adding to it can move.
	old := s.undelivered
	s.undelivered = nil
	s.shared.moveAll(&s.undelivered, old)
	s.holdBatch()
	defer s.schedule()
	return s.shared.calls.StopCoalescing(&s.conn, func(batch []sock.Datagram, err error) {
		s.batch = batch
		s.holdBatch()
		if err != nil {
			s.failures = append(s.failures, s.opError("read", err))
		}
	})
}

// open returns a socket whose descriptor comes from create.
func open(loop *eddy.Loop, config Config, create func(*Socket) error) (*Socket, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	s := &Socket{shared: loopStates.Get(loop), config: config, handler: &noHandler}
	if s.shared.closed {
		return nil, eddy.ErrClosed
	}
	if err := create(s); err != nil {
		return nil, err
	}
	s.io.Init(loop, s.step)
	if err := s.io.Start(s.conn.FD, 0); err != nil {
		_ = s.closeDescriptor()
		return nil, err
	}
	s.resetBudget()
	s.shared.sockets.Add(s)
	return s, nil
}

func (s *Socket) closeDescriptor() error {
	if s.file != nil {
		s.file.Remove()
	}
	return s.shared.calls.Close(s.conn.FD)
}
