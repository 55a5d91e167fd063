package poller

import (
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Drivers lists this system's backends, best first.
var Drivers = []Driver{
	{"port", ConstantTime | Embeddable, openPort},
	{"poll", 0, openPoll},
	{"select", 0, openSelect},
}

const pollPeerClosed = 0

// The port calls come straight from libc, the way package unix gets its own. Its EventPort will not
// do: that hides the descriptor, hands the kernel Go pointers, and for ever refuses a number that was
// closed while associated.

//go:cgo_import_dynamic libc_port_create port_create "libc.so"
//go:cgo_import_dynamic libc_port_associate port_associate "libc.so"
//go:cgo_import_dynamic libc_port_dissociate port_dissociate "libc.so"
//go:cgo_import_dynamic libc_port_getn port_getn "libc.so"

//go:linkname portCreate libc_port_create
//go:linkname portAssociate libc_port_associate
//go:linkname portDissociate libc_port_dissociate
//go:linkname portGetn libc_port_getn
var portCreate, portAssociate, portDissociate, portGetn uintptr

//go:linkname sysvicall6 syscall.sysvicall6
func sysvicall6(fn, nargs, a1, a2, a3, a4, a5, a6 uintptr) (r1, r2 uintptr, errno syscall.Errno)

// libc calls a function that returns -1 on failure. The directive keeps pointers among the arguments
// alive and in place.
//
//go:uintptrescapes
func libc(fn *uintptr, args ...uintptr) (int, error) {
	var a [6]uintptr
	n := copy(a[:], args)
	r, _, errno := sysvicall6(uintptr(unsafe.Pointer(fn)), uintptr(n), a[0], a[1], a[2], a[3], a[4], a[5])
	if int32(r) == -1 {
		return 0, errno
	}
	return int(int32(r)), nil
}

type realPort struct {
	fd      int
	count   uint32
	timeout unix.Timespec
}

func openPort() (Backend, error) {
	syscall.ForkLock.RLock()
	fd, err := libc(&portCreate)
	if err == nil {
		unix.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, os.NewSyscallError("port_create", err)
	}
	return newPort(&realPort{fd: fd})
}

func (p *realPort) descriptor() int { return p.fd }

func (p *realPort) close() error { return unix.Close(p.fd) }

func (p *realPort) associate(fd int, bits int16, user uint32) error {
	_, err := libc(&portAssociate, uintptr(p.fd), unix.PORT_SOURCE_FD, uintptr(fd), uintptr(bits), uintptr(user))
	return err
}

func (p *realPort) dissociate(fd int) error {
	_, err := libc(&portDissociate, uintptr(p.fd), unix.PORT_SOURCE_FD, uintptr(fd))
	return err
}

func (p *realPort) getn(into []portEvent, timeout time.Duration) (int, error) {
	p.count, p.timeout = 1, unix.NsecToTimespec(int64(timeout))
	_, err := libc(&portGetn, uintptr(p.fd), uintptr(unsafe.Pointer(&into[0])), uintptr(len(into)),
		uintptr(unsafe.Pointer(&p.count)), uintptr(unsafe.Pointer(&p.timeout)))
	return int(p.count), err
}
