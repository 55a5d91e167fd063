//go:build eddydebug

package faulttest

import (
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"example.com/eddy/internal/sock"
)

// A call is one that can be made to misbehave.
type call string

const (
	callRead      call = "read" // of a socket
	callReadFile  call = "read file"
	callWrite     call = "write"
	callAccept    call = "accept"
	callSocket    call = "socket"
	callConnect   call = "connect"
	callShutdown  call = "shutdown"
	callPipe      call = "pipe"
	callSpliceIn  call = "splice in"
	callSpliceOut call = "splice out"
	callSendFile  call = "sendfile"

	callUnacknowledged call = "count unacknowledged"
	callSetOption      call = "set option"
	callInspect        call = "inspect"
	callDualStack      call = "listen on both families"

	// Those of a backend.
	register    call = "register"
	openBackend call = "open backend"
	wait        call = "wait"
)

// faultyCalls are the real socket calls, except where inject says otherwise.
type faultyCalls struct {
	sock.Calls

	// inject is asked before each call, which is about to move n bytes on fd; n is zero for one that moves
	// none, and fd is -1 for one that has none. It returns how many bytes may move, at least one unless n
	// is zero, or the error that takes the call's place.
	inject func(c call, fd, n int) (int, syscall.Errno)
}

func (f *faultyCalls) fail(c call, fd int) error {
	_, err := f.move(c, fd, 0, func(int) (int, error) { return 0, nil })
	return err
}

func (f *faultyCalls) move(c call, fd, n int, do func(n int) (int, error)) (int, error) {
	n, errno := f.inject(c, fd, n)
	switch {
	case errno == 0:
		return do(n)
	case errno == syscall.EAGAIN && c != callConnect:
		return 0, sock.ErrAgain
	case c == callReadFile:
		c = callRead
	}
	return 0, os.NewSyscallError(string(c), errno)
}

func (f *faultyCalls) Read(fd int, kind sock.Kind, p []byte) (int, error) {
	c := callRead
	if !kind.IsSocket() {
		c = callReadFile
	}
	return f.move(c, fd, len(p), func(n int) (int, error) { return f.Calls.Read(fd, kind, p[:n]) })
}

func (f *faultyCalls) Write(fd int, kind sock.Kind, p []byte) (int, error) {
	return f.move(callWrite, fd, len(p), func(n int) (int, error) { return f.Calls.Write(fd, kind, p[:n]) })
}

func (f *faultyCalls) WriteViews(fd int, kind sock.Kind, views [][]byte) (int, error) {
	total := 0
	for _, p := range views {
		total += len(p)
	}
	return f.move(callWrite, fd, total, func(left int) (int, error) {
		var shortened [][]byte
		for _, p := range views {
			p = p[:min(len(p), left)]
			shortened, left = append(shortened, p), left-len(p)
		}
		return f.Calls.WriteViews(fd, kind, shortened)
	})
}

func (f *faultyCalls) SendFile(fd int, file *os.File, offset int64, n int) (int, error) {
	return f.move(callSendFile, fd, n, func(n int) (int, error) { return f.Calls.SendFile(fd, file, offset, n) })
}

func (f *faultyCalls) OpenPipe() ([2]int, error) {
	if err := f.fail(callPipe, -1); err != nil {
		return [2]int{}, err
	}
	return f.Calls.OpenPipe()
}

func (f *faultyCalls) SpliceIn(socket, pipe, n int) (int, error) {
	return f.move(callSpliceIn, socket, n, func(n int) (int, error) { return f.Calls.SpliceIn(socket, pipe, n) })
}

func (f *faultyCalls) SpliceOut(pipe, socket, n int) (int, error) {
	return f.move(callSpliceOut, socket, n, func(n int) (int, error) { return f.Calls.SpliceOut(pipe, socket, n) })
}

func (f *faultyCalls) CloseWrite(fd int) error {
	if err := f.fail(callShutdown, fd); err != nil {
		return err
	}
	return f.Calls.CloseWrite(fd)
}

func (f *faultyCalls) Unacknowledged(fd int) (int, bool) {
	if err := f.fail(callUnacknowledged, fd); err != nil {
		return 0, false
	}
	return f.Calls.Unacknowledged(fd)
}

func (f *faultyCalls) Connect(from, to sock.Addr, prepare func(int) error) (int, error) {
	if err := errors.Join(f.fail(callSocket, -1), f.fail(callConnect, -1)); err != nil {
		return 0, err
	}
	return f.Calls.Connect(from, to, prepare)
}

func (f *faultyCalls) ConnectUnix(path string, prepare func(int) error) (int, error) {
	err := errors.Join(f.fail(callSocket, -1), f.fail(callConnect, -1))
	if errors.Is(err, syscall.EAGAIN) {
		return 0, sock.ErrAgain
	} else if err != nil {
		return 0, err
	}
	return f.Calls.ConnectUnix(path, prepare)
}

func (f *faultyCalls) Listen(network, address string, prepare func(string, string, int) error) (int, net.Addr, error) {
	if err := f.fail(callDualStack, -1); err != nil && network == "tcp" {
		network = "tcp4" // what package net falls back to
	}
	return f.Calls.Listen(network, address, prepare)
}

func (f *faultyCalls) Accept(listener int, shared bool) (int, sock.Addr, error) {
	if err := f.fail(callAccept, listener); err != nil {
		return 0, sock.Addr{}, err
	}
	return f.Calls.Accept(listener, shared)
}

func (f *faultyCalls) SetNoDelay(fd int, on bool) error {
	if err := f.fail(callSetOption, fd); err != nil {
		return err
	}
	return f.Calls.SetNoDelay(fd, on)
}

func (f *faultyCalls) SetKeepAlive(fd int, keepAlive time.Duration) error {
	if err := f.fail(callSetOption, fd); err != nil {
		return err
	}
	return f.Calls.SetKeepAlive(fd, keepAlive)
}

func (f *faultyCalls) ReusePort(fd int) error {
	if err := f.fail(callSetOption, fd); err != nil {
		return err
	}
	return f.Calls.ReusePort(fd)
}

func (f *faultyCalls) Inspect(fd int) (sock.Kind, bool, error) {
	if err := f.fail(callInspect, fd); err != nil {
		return 0, false, err
	}
	return f.Calls.Inspect(fd)
}
