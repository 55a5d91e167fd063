package sock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"syscall"
)

// A DatagramSetup says what to do to a new socket before it is bound or connected.
type DatagramSetup struct {
	ReusePort bool
	Control   func(network, address string, c syscall.RawConn) error // may be nil
	Local     net.Addr                                               // to dial from; may be nil
}

var (
	errNoUnixgram  = fmt.Errorf("there are no Unix datagram sockets on Windows: %w", errors.ErrUnsupported)
	errNotDatagram = fmt.Errorf("not a UDP or Unix datagram socket: %w", errors.ErrUnsupported)
)

func (s DatagramSetup) control(network, address string, raw syscall.RawConn) (err error) {
	if s.ReusePort {
		controlErr := raw.Control(func(fd uintptr) { err = OS.ReusePort(int(fd)) })
		err = cmp.Or(controlErr, err)
	}
	if err != nil || s.Control == nil {
		return err
	}
	return s.Control(network, address, raw)
}

func (*system) ListenDatagrams(network, address string, setup DatagramSetup) (DatagramSocket, error) {
	return openWithNet("listen", network, func() (net.Conn, error) {
		config := net.ListenConfig{Control: setup.control}
		c, err := config.ListenPacket(context.Background(), network, address)
		conn, _ := c.(net.Conn)
		return conn, err
	})
}

func (*system) DialDatagrams(network, address string, setup DatagramSetup) (DatagramSocket, error) {
	return openWithNet("dial", network, func() (net.Conn, error) {
		dialer := net.Dialer{LocalAddr: setup.Local, Control: setup.control}
		c, err := dialer.Dial(network, address)
		if failed, ok := errors.AsType[*os.SyscallError](err); ok && failed.Syscall == "connect" {
			removeBoundFile(setup.Local)
		}
		return c, err
	})
}

// openWithNet leaves addresses and their errors to package net, and takes the socket from it.
func openWithNet(op, network string, open func() (net.Conn, error)) (DatagramSocket, error) {
	if network == "unixgram" && runtime.GOOS == "windows" {
		return DatagramSocket{}, &net.OpError{Op: op, Net: network, Err: errNoUnixgram}
	}
	c, err := open()
	if err != nil {
		return DatagramSocket{}, err
	}
	defer c.Close()
	s, err := OS.AdoptDatagrams(c)
	if err != nil {
		removeBoundFile(c.LocalAddr())
	}
	return s, err
}

// removeBoundFile follows a failure after a socket was bound to addr. The file would fail the next try.
func removeBoundFile(addr net.Addr) {
	if path := pathOf(addr); path != "" {
		OS.FindSocketFile(path).Remove()
	}
}

func (*system) AdoptDatagrams(c net.Conn) (DatagramSocket, error) {
	var s DatagramSocket
	var err error
	switch c := c.(type) {
	case *net.UDPConn:
		s.FD, err = OS.Duplicate(c)
	case *net.UnixConn:
		s.FD, err = OS.Duplicate(c)
		s.Unix = true
	default:
		err = errNotDatagram
	}
	if err != nil {
		return DatagramSocket{}, err
	}
	s.setAddresses(c.LocalAddr(), c.RemoteAddr())
	if err := s.prepare(); err != nil {
		_ = OS.Close(s.FD)
		return DatagramSocket{}, err
	}
	return s, nil
}

func (s *DatagramSocket) setAddresses(local, remote net.Addr) {
	s.Connected = remote != nil
	if s.Unix {
		s.LocalPath, s.RemotePath = pathOf(local), pathOf(remote)
		return
	}
	ip := local.(*net.UDPAddr).AddrPort().Addr()
	s.IPv6, s.Wildcard = ip.Is6(), ip.Unmap().IsUnspecified()
	s.Local, s.Remote = addrPortOf(local), addrPortOf(remote)
}

func (s *DatagramSocket) prepare() error {
	if !isDatagramSocket(s.FD) {
		return errNotDatagram
	}
	err := OS.SetBlocking(s.FD, false)
	if err == nil && s.Wildcard {
		err = s.enableLocalAddr()
	}
	if err == nil {
		s.configure()
	}
	return err
}

// addrPortOf normalises an address as in a received datagram, so that the two can be compared.
func addrPortOf(addr net.Addr) netip.AddrPort {
	udp, _ := addr.(*net.UDPAddr)
	plain, _ := AddrOf(udp.AddrPort()) // fails only if the interface has just gone
	return plain.AddrPort()
}

func pathOf(addr net.Addr) string {
	if unix, _ := addr.(*net.UnixAddr); unix != nil {
		return socketPath(unix.Name)
	}
	return ""
}

// socketPath returns "" for a socket without a name, which package syscall may call "@".
func socketPath(name string) string {
	if name == "@" {
		return ""
	}
	return name
}
