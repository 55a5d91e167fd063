package sock

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// What package windows lacks.
const (
	soError            = 0x1007
	soType             = 0x1008
	soExclusiveAddrUse = ^windows.SO_REUSEADDR
	fionbio            = 0x8004667e
	sioTCPInitialRTO   = windows.IOC_IN | windows.IOC_VENDOR | 17

	socketFlags = windows.WSA_FLAG_OVERLAPPED | windows.WSA_FLAG_NO_HANDLE_INHERIT
)

var acceptCall = windows.NewLazySystemDLL("ws2_32.dll").NewProc("accept")

// Accept takes a connection from a listener. One that died in the queue is passed over.
func Accept(listener int) (int, Addr, error) {
	for {
		var raw windows.RawSockaddrAny
		size := int32(unsafe.Sizeof(raw))
		fd, _, err := acceptCall.Call(uintptr(listener), uintptr(unsafe.Pointer(&raw)), uintptr(unsafe.Pointer(&size)))
		switch socket := windows.Handle(fd); {
		case socket != windows.InvalidHandle: // and non-blocking, like its listener
			_ = windows.SetHandleInformation(socket, windows.HANDLE_FLAG_INHERIT, 0)
			sa, _ := raw.Sockaddr()
			return int(fd), peerOf(sa), nil
		case !errors.Is(err, windows.WSAECONNRESET):
			return 0, Addr{}, callError("accept", err)
		}
	}
}

// Connect begins a TCP connection. The socket turns writable when that has ended either way, and
// PendingError says which.
func Connect(to Addr) (int, error) {
	ip := netip.AddrFrom16(to.ip)
	if ip.Is4In6() {
		return connect(windows.AF_INET, &windows.SockaddrInet4{Addr: ip.As4(), Port: int(to.port)})
	}
	return connect(windows.AF_INET6, &windows.SockaddrInet6{Addr: to.ip, Port: int(to.port), ZoneId: to.zone})
}

// ConnectUnix is Connect for a Unix socket.
func ConnectUnix(path string) (int, error) {
	return connect(windows.AF_UNIX, &windows.SockaddrUnix{Name: path})
}

func connect(family int32, to windows.Sockaddr) (int, error) {
	socket, err := windows.WSASocket(family, windows.SOCK_STREAM, 0, nil, 0, socketFlags)
	if err != nil {
		return 0, callError("socket", err)
	}
	if peerOf(to).AddrPort().Addr().IsLoopback() {
		failFast(int(socket))
	}
	if err = SetBlocking(int(socket), false); err == nil {
		err = callError("connect", windows.Connect(socket, to))
	}
	if err != nil && !errors.Is(err, ErrAgain) {
		_ = windows.Closesocket(socket)
		return 0, err
	}
	return int(socket), nil
}

// failFast has a refused connect fail at once. Windows would send its SYN again for 2 s. A system
// that lacks the option is only slower.
func failFast(fd int) {
	const defaultRTT, noRetransmissions, firstBuildWithNone = 0xffff, 0xfe, 16299
	parameters := struct {
		rtt             uint16
		retransmissions uint8
	}{defaultRTT, 1}
	if _, _, build := windows.RtlGetNtVersionNumbers(); build >= firstBuildWithNone {
		parameters.retransmissions = noRetransmissions
	}
	_ = ioctl(fd, sioTCPInitialRTO, &parameters)
}

func setKeepAlive(fd, seconds int) error {
	values := windows.TCPKeepalive{OnOff: 1, Time: uint32(seconds) * 1000, Interval: uint32(seconds) * 1000}
	return ioctl(fd, windows.SIO_KEEPALIVE_VALS, &values)
}

func ioctl[T any](fd int, code uint32, in *T) error {
	return callError("wsaioctl", windows.WSAIoctl(windows.Handle(fd), code,
		(*byte)(unsafe.Pointer(in)), uint32(unsafe.Sizeof(*in)), nil, 0, new(uint32), nil, 0))
}

// ReusePort fails: the nearest option here lets one listener steal another's port.
func ReusePort(int) error { return errReusePort }

// NoReuseAddr makes binding fail while connections of an earlier listener are still winding down.
func NoReuseAddr(fd int) error { return setOption(fd, windows.SOL_SOCKET, soExclusiveAddrUse, 1) }

// SetBacklog fails: listening again would succeed, and change nothing.
func SetBacklog(int, int) error {
	return fmt.Errorf("a listener's backlog cannot be changed on Windows: %w", errors.ErrUnsupported)
}

func setOption(fd, level, option, value int) error {
	return callError("setsockopt", windows.SetsockoptInt(windows.Handle(fd), level, option, value))
}

func duplicate(fd int) (int, error) {
	var twin windows.Handle
	var info windows.WSAProtocolInfo
	var err error
	if self := windows.CurrentProcess(); !isSocket(fd) {
		err = windows.DuplicateHandle(self, windows.Handle(fd), self, &twin, 0, false, windows.DUPLICATE_SAME_ACCESS)
	} else if err = windows.WSADuplicateSocket(windows.Handle(fd), windows.GetCurrentProcessId(), &info); err == nil {
		const fromInfo = -1
		twin, err = windows.WSASocket(fromInfo, fromInfo, fromInfo, &info, 0, socketFlags)
	}
	return int(twin), callError("duplicate", err)
}

func isSocket(fd int) bool {
	_, err := windows.GetsockoptInt(windows.Handle(fd), windows.SOL_SOCKET, soType)
	return err == nil
}

// Export fails: package os can make a file only of a handle that is not a socket.
func Export(int, string) (*os.File, error) {
	return nil, fmt.Errorf("a socket cannot become a file on Windows: %w", errors.ErrUnsupported)
}

// Inspect returns the kind of a descriptor. Windows cannot say whether it is blocking, and nobody
// shares that mode with a shell. It refuses a socket that does not carry a stream of bytes.
func Inspect(fd int) (kind Kind, blocking bool, err error) {
	switch style, err := windows.GetsockoptInt(windows.Handle(fd), windows.SOL_SOCKET, soType); {
	case err != nil && isWriteOnlyFile(windows.Handle(fd)):
		return WriteOnly, false, nil
	case err != nil:
		return File, false, nil
	case style != windows.SOCK_STREAM:
		return 0, false, fmt.Errorf("not a stream socket: %w", errors.ErrUnsupported)
	}
	if _, ok := LocalAddr(fd).(*net.TCPAddr); ok {
		return TCP, false, nil
	}
	return Unix, false, nil
}

func isWriteOnlyFile(h windows.Handle) bool {
	kind, _ := windows.GetFileType(h) // on a pipe, even an empty read would block
	return kind == windows.FILE_TYPE_DISK && errors.Is(windows.ReadFile(h, nil, new(uint32), nil), windows.ERROR_ACCESS_DENIED)
}

// Isolate readies an adopted descriptor for Read and Write, and returns it. These calls have no flag
// to keep them from blocking, so a socket's mode must do.
func Isolate(fd int, _ bool) (int, error) { return fd, SetBlocking(fd, false) }

// SetBlocking changes a socket and all its duplicates. Other handles have no such mode.
func SetBlocking(fd int, blocking bool) error {
	if !isSocket(fd) {
		return nil
	}
	nonBlocking := uint32(1)
	if blocking {
		nonBlocking = 0
	}
	return ioctl(fd, fionbio, &nonBlocking)
}

// LocalAddr returns nil if fd has no address.
func LocalAddr(fd int) net.Addr { return netAddr(windows.Getsockname(windows.Handle(fd))) }

// RemoteAddr returns nil if fd has no peer.
func RemoteAddr(fd int) net.Addr { return netAddr(windows.Getpeername(windows.Handle(fd))) }

func netAddr(sa windows.Sockaddr, _ error) net.Addr {
	if sa, ok := sa.(*windows.SockaddrUnix); ok {
		return &net.UnixAddr{Name: sa.Name, Net: "unix"}
	}
	return peerOf(sa).tcpAddr()
}

func peerOf(sa windows.Sockaddr) Addr {
	switch sa := sa.(type) {
	case *windows.SockaddrInet4:
		return Addr{netip.AddrFrom4(sa.Addr).As16(), 0, uint16(sa.Port), true}
	case *windows.SockaddrInet6:
		return Addr{sa.Addr, sa.ZoneId, uint16(sa.Port), true}
	}
	return Addr{}
}
