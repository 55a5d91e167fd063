package poller

import (
	"errors"
	"maps"
	"net"
	"syscall"
	"testing"
	"time"

	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/wine"
)

const testTimeout = 20 * time.Second

// A rig is one backend under test.
type rig struct {
	*testing.T
	Backend
	driver Driver
	open   map[int]bool
}

// eachBackend runs test on every backend that has the features.
func eachBackend(t *testing.T, needs Features, test func(r *rig)) {
	for _, d := range Drivers {
		t.Run(d.Name, func(t *testing.T) {
			if needs&^d.Features != 0 {
				t.Skipf("%s lacks the feature that this tests", d.Name)
			}
			wine.PinThread(t)
			b, err := d.Open()
			if err != nil {
				t.Fatal(err)
			}
			r := &rig{t, b, d, make(map[int]bool)}
			defer func() {
				assert.OK(r, b.Close())
				for fd := range r.open {
					r.close(fd)
				}
			}()
			test(r)
		})
	}
}

// own returns a non-blocking duplicate of c, which the rig closes.
func (r *rig) own(c syscall.Conn) int {
	r.Helper()
	fd, err := sock.OS.Duplicate(c)
	assert.OK(r, err)
	r.open[fd] = true
	assert.OK(r, sock.OS.SetBlocking(fd, false))
	return fd
}

func (r *rig) close(fd int) {
	r.Helper()
	delete(r.open, fd)
	assert.OK(r, sock.OS.Close(fd))
}

func (r *rig) listen() *net.TCPListener {
	r.Helper()
	ln, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	assert.OK(r, err)
	r.Cleanup(func() { ln.Close() })
	return ln
}

// pair returns the two ends of a TCP connection.
func (r *rig) pair() (a, b int) {
	r.Helper()
	ln := r.listen()
	defer ln.Close()
	near, err := net.DialTCP("tcp", nil, ln.Addr().(*net.TCPAddr))
	assert.OK(r, err)
	defer near.Close()
	far, err := ln.AcceptTCP()
	assert.OK(r, err)
	defer far.Close()
	return r.own(near), r.own(far)
}

func (r *rig) send(fd int) {
	r.Helper()
	_, err := sock.OS.Write(fd, sock.TCP, []byte("x"))
	assert.OK(r, err)
}

func (r *rig) drain(fd int) {
	for room := make([]byte, 1<<16); ; {
		if _, err := sock.OS.Read(fd, sock.TCP, room); err != nil {
			return
		}
	}
}

// fill writes until fd stays unwritable.
func (r *rig) fill(fd int) {
	for block, refusals := make([]byte, 1<<16), 0; refusals < 5; {
		if _, err := sock.OS.Write(fd, sock.TCP, block); errors.Is(err, sock.ErrAgain) {
			refusals++
			time.Sleep(20 * time.Millisecond)
		} else {
			assert.OK(r, err)
			refusals = 0
		}
	}
}

func after(d time.Duration) int64 { return Now() + int64(d) }

// expect waits until fd has been reported with all of want, and returns all that it was reported
// with. Reports for anything else are a failure.
func (r *rig) expect(fd int, gen uint32, want Events) (got Events) {
	r.Helper()
	for deadline := after(testTimeout); got&want != want; {
		events, err := r.Wait(deadline)
		assert.OK(r, err)
		for _, e := range events {
			if e.FD != fd || e.Gen != gen {
				r.Fatalf("got %+v, want only descriptor %d of generation %d", e, fd, gen)
			}
			got |= e.Ready
		}
		if Now() >= deadline {
			r.Fatalf("descriptor %d was reported with %04b, want %04b", fd, got, want)
		}
	}
	return got
}

// sleeps checks that the backend has nothing to report, and does not spin on that.
func (r *rig) sleeps() {
	r.Helper()
	for deadline, waits := after(30*time.Millisecond), 0; Now() < deadline; waits++ {
		events, err := r.Wait(deadline)
		assert.OK(r, err)
		if len(events) > 0 || waits > 5 {
			r.Fatalf("wait %d returned %+v", waits, events)
		}
	}
}

// expectAll waits until each of the descriptors has been reported.
func (r *rig) expectAll(fds map[int]bool) {
	r.Helper()
	left := maps.Clone(fds)
	for deadline := after(testTimeout); len(left) > 0; {
		events, err := r.Wait(deadline)
		assert.OK(r, err)
		for _, e := range events {
			if !fds[e.FD] || e.Gen != uint32(e.FD) {
				r.Fatalf("got %+v, which is not registered", e)
			}
			delete(left, e.FD)
		}
		if Now() >= deadline {
			r.Fatalf("%d of %d descriptors were never reported", len(left), len(fds))
		}
	}
}
