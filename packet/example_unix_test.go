//go:build unix

package packet_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"example.com/eddy/packet"
)

// A Unix socket's peers have paths in place of addresses.
func ExampleListen_unixgram() {
	loop := newLoop()
	defer loop.Close()
	dir, err := os.MkdirTemp("", "eddy")
	check(err)
	defer os.RemoveAll(dir)

	path := filepath.Join(dir, "server")
	server, err := packet.Listen(loop, "unixgram", path, packet.Config{})
	check(err)
	server.SetHandler(&packet.Handler{Data: func(s *packet.Socket, d packet.Datagram) {
		_, _ = s.WriteTo(fmt.Appendf(nil, "%s, %s", d.Bytes, filepath.Base(d.From.Path)), d.From)
		s.Close()
	}})

	config := packet.Config{LocalPath: filepath.Join(dir, "client")}
	check(packet.DialContext(context.Background(), loop, "unixgram", path, config, func(s *packet.Socket, err error) {
		check(err)
		s.SetHandler(printOne)
		fmt.Fprint(s, "hello")
	}))

	check(loop.Run(context.Background()))
	// Output: hello, client
}

// The port stays open across a restart. A real program passes the file in exec.Cmd.ExtraFiles, and the
// new process adopts os.NewFile(3, "socket").
func ExampleSocket_File() {
	loop := newLoop()
	defer loop.Close()
	old, err := packet.Listen(loop, "udp", "127.0.0.1:0", packet.Config{})
	check(err)
	file, err := old.File()
	check(err)
	_, err = old.WriteTo([]byte("for the successor"), packet.Peer{Addr: old.LocalAddr()})
	check(err)
	old.Close()
	check(loop.Run(context.Background()))

	successor, err := packet.AdoptFile(loop, file, packet.Config{})
	check(err)
	successor.SetHandler(printOne)
	check(loop.Run(context.Background()))
	// Output: for the successor
}

// Config.Control sets an option before the socket is bound, and SyscallConn reaches it afterwards.
func ExampleSocket_SyscallConn() {
	loop := newLoop()
	defer loop.Close()
	setTTL := func(_, _ string, c syscall.RawConn) (err error) {
		controlErr := c.Control(func(fd uintptr) { err = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_IP, syscall.IP_TTL, 7) })
		return errors.Join(controlErr, err)
	}
	s, err := packet.Listen(loop, "udp", "127.0.0.1:0", packet.Config{Control: &setTTL})
	check(err)

	raw, err := s.SyscallConn()
	check(err)
	check(raw.Control(func(fd uintptr) { fmt.Println(syscall.GetsockoptInt(int(fd), syscall.IPPROTO_IP, syscall.IP_TTL)) }))
	// Output: 7 <nil>
}
