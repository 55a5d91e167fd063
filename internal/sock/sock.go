// Package sock makes the socket calls of each system look alike.
//
// Descriptors that it returns are close-on-exec, and the sockets that it makes are non-blocking.
// Calls that would block return [ErrAgain]; interrupted calls are repeated; other errors are
// *os.SyscallError. No call raises SIGPIPE in a way that ends the process.
//
// The blocking mode belongs to the open file, so every holder of a duplicate sees it and can change
// it. On Unix, reads and writes neither rely on the mode nor leave it changed.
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
	"strconv"
	"syscall"
	"time"
)

// ErrAgain says that a call would block.
var ErrAgain = errors.New("would block")

// MaxViews is how many slices one gathering write takes.
const MaxViews = 64

// What differs among systems.
const (
	// AcceptInherits says that accepted sockets have the options that Tune gave their listener.
	AcceptInherits = isLinux

	// CountsUnacknowledged says that Unacknowledged can tell, outside a sandbox.
	CountsUnacknowledged = isLinux || runtime.GOOS == "darwin" || runtime.GOOS == "freebsd" || runtime.GOOS == "netbsd"

	// CountsFIN says that Unacknowledged counts a FIN that is not yet acknowledged as one byte.
	CountsFIN = isLinux

	isLinux = runtime.GOOS == "linux" || runtime.GOOS == "android" // as the build tag has it
)

// A Kind says which calls a descriptor takes.
type Kind uint8

// The kinds.
const (
	TCP       Kind = iota
	Unix           // any other stream socket
	File           // not a socket: a pipe, a terminal or a file
	WriteOnly      // a File that cannot be read
)

// IsSocket reports whether k is a kind of socket.
func (k Kind) IsSocket() bool { return k <= Unix }

// An Addr is an IP address and port without pointers. The zero value is no address.
type Addr struct {
	ip    [16]byte
	zone  uint32
	port  uint16
	valid bool
}

// AddrOf converts ap. It fails if the zone names no interface.
func AddrOf(ap netip.AddrPort) (Addr, error) {
	a := Addr{ip: ap.Addr().As16(), port: ap.Port(), valid: ap.IsValid()}
	zone := ap.Addr().Zone()
	if zone == "" {
		return a, nil
	}
	index, err := strconv.ParseUint(zone, 10, 32)
	if err != nil {
		device, err := net.InterfaceByName(zone)
		if err != nil {
			return Addr{}, err
		}
		index = uint64(device.Index)
	}
	a.zone = uint32(index)
	return a, nil
}

// AddrPort converts a. An IPv4 address is never mapped, and a zone is a number.
func (a Addr) AddrPort() netip.AddrPort {
	if !a.valid {
		return netip.AddrPort{}
	}
	ip := netip.AddrFrom16(a.ip).Unmap()
	if a.zone != 0 {
		ip = ip.WithZone(strconv.FormatUint(uint64(a.zone), 10))
	}
	return netip.AddrPortFrom(ip, a.port)
}

// IsValid reports whether a is an address.
func (a Addr) IsValid() bool { return a.valid }

func (a Addr) is4() bool { return netip.AddrFrom16(a.ip).Is4In6() }

func addrOf4(ip []byte, port uint16) Addr {
	return Addr{ip: netip.AddrFrom4([4]byte(ip)).As16(), port: port, valid: true}
}

func addrOfSockaddr(sa sockaddr) Addr {
	switch sa := sa.(type) {
	case *sockaddrInet4:
		return addrOf4(sa.Addr[:], uint16(sa.Port))
	case *sockaddrInet6:
		return Addr{sa.Addr, sa.ZoneId, uint16(sa.Port), true}
	}
	return Addr{}
}

// netAddr converts the result of getsockname or getpeername. It returns nil for no address.
func netAddr(sa sockaddr, _ error) net.Addr {
	if sa, ok := sa.(*sockaddrUnix); ok {
		return &net.UnixAddr{Name: sa.Name, Net: "unix"}
	}
	if a := addrOfSockaddr(sa); a.valid {
		return net.TCPAddrFromAddrPort(a.AddrPort())
	}
	return nil
}

func (a Addr) sockaddr() (family int, sa sockaddr) {
	if a.is4() {
		return syscall.AF_INET, &sockaddrInet4{Addr: [4]byte(a.ip[12:]), Port: int(a.port)}
	}
	return syscall.AF_INET6, &sockaddrInet6{Addr: a.ip, Port: int(a.port), ZoneId: a.zone}
}

func (*system) Connect(from, to Addr, prepare func(fd int) error) (int, error) {
	var local sockaddr
	if from.valid {
		_, local = from.sockaddr()
	}
	family, peer := to.sockaddr()
	return dial(family, local, peer, prepare)
}

func (*system) ConnectUnix(path string, prepare func(fd int) error) (int, error) {
	return dial(syscall.AF_UNIX, nil, &sockaddrUnix{Name: path}, prepare)
}

func dial(family int, from, to sockaddr, prepare func(fd int) error) (int, error) {
	fd, err := socket(family)
	if err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	begun := false
	defer func() {
		if !begun { // prepare may have panicked
			_ = OS.Close(fd)
		}
	}()
	if prepare != nil {
		err = prepare(fd)
	}
	if err == nil && from != nil {
		err = bind(fd, from)
	}
	if err == nil {
		err = connect(fd, to)
	}
	begun = err == nil
	return fd, err
}

var errNotStream = fmt.Errorf("not a stream socket: %w", errors.ErrUnsupported)

// streamKind returns the kind of a stream socket.
func streamKind(fd int) Kind {
	if _, ok := OS.LocalAddr(fd).(*net.TCPAddr); ok {
		return TCP
	}
	return Unix
}

func (*system) SetNoDelay(fd int, on bool) error {
	return setFlag(fd, syscall.IPPROTO_TCP, syscall.TCP_NODELAY, on)
}

func (*system) SetKeepAlive(fd int, period time.Duration) (err error) {
	if period >= 0 {
		err = setKeepAlive(fd, wholeSeconds(period))
	}
	return cmp.Or(err, setFlag(fd, syscall.SOL_SOCKET, syscall.SO_KEEPALIVE, period >= 0))
}

func setFlag(fd, level, option int, on bool) error {
	if on {
		return setOption(fd, level, option, 1)
	}
	return setOption(fd, level, option, 0)
}

func wholeSeconds(d time.Duration) int {
	return int((min(d, 9*time.Hour) + time.Second - 1) / time.Second)
}

// Listen leaves addresses and their errors to package net, and takes the socket from it.
func (*system) Listen(network, address string, prepare func(network, address string, fd int) error) (int, net.Addr, error) {
	config := net.ListenConfig{Control: func(network, address string, raw syscall.RawConn) (err error) {
		controlErr := raw.Control(func(fd uintptr) { err = prepare(network, address, int(fd)) })
		return cmp.Or(controlErr, err)
	}}
	config.SetMultipathTCP(false)
	ln, err := config.Listen(context.Background(), network, address)
	if err != nil {
		return 0, nil, err
	}
	defer ln.Close()
	fd, err := OS.Duplicate(ln.(syscall.Conn))
	if unix, ok := ln.(*net.UnixListener); ok && err == nil {
		unix.SetUnlinkOnClose(false)
	}
	return fd, ln.Addr(), err
}

func (*system) Duplicate(c syscall.Conn) (fd int, err error) {
	if controlErr := Control(c, func(original int) { fd, err = duplicate(original) }); controlErr != nil {
		return 0, controlErr
	}
	return fd, err
}

// Control calls f with the descriptor of c, which stays open meanwhile.
func Control(c syscall.Conn, f func(fd int)) error {
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Control(func(fd uintptr) { f(int(fd)) })
}
