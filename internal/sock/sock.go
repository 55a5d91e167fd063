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
	"errors"
	"net"
	"net/netip"
	"strconv"
)

// ErrAgain says that a call would block.
var ErrAgain = errors.New("would block")

// MaxViews is how many slices one gathering write takes.
const MaxViews = 64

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

func (a Addr) tcpAddr() net.Addr {
	if !a.valid {
		return nil
	}
	return net.TCPAddrFromAddrPort(a.AddrPort())
}
