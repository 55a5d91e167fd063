package poller

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
)

// This is the conformance suite: the contract of the package comment, tested on every backend.

func TestReadinessRepeatsWhileItHolds(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		a, b := r.pair()
		assert.OK(r, r.Add(a, 1<<31+7, Read))
		r.sleeps()
		r.send(b)
		for range 4 {
			r.expect(a, 1<<31+7, Read)
		}
		r.drain(a)
		r.sleeps()
	})
}

func TestPollWithoutWaitingFindsWhatIsReady(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		a, _ := r.pair()
		assert.OK(r, r.Add(a, 1, Write))
		for i := range 100 {
			if events, err := r.Wait(NoWait); err != nil || len(events) != 1 || events[0] != (Event{a, 1, Write}) {
				r.Fatalf("poll %d returned %+v, %v", i, events, err)
			}
		}
	})
}

func TestModifyAndAddReplaceInterestAndGeneration(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		a, b := r.pair()
		assert.OK(r, r.Add(a, 1, Read))
		r.sleeps()
		assert.OK(r, r.Modify(a, 2, Read|Write))
		r.expect(a, 2, Write)
		assert.OK(r, r.Modify(a, 3, Read))
		r.sleeps()
		r.send(b)
		assert.OK(r, r.Add(a, 4, Read))
		r.expect(a, 4, Read)
		r.fill(a)
		assert.OK(r, r.Modify(a, 5, Write))
		r.sleeps()
		r.drain(b)
		r.expect(a, 5, Write)
	})
}

func TestRemoveSilencesAtOnce(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		a, b := r.pair()
		for gen, reported := range []bool{false, true, false} {
			assert.OK(r, r.Add(a, uint32(gen), Read))
			r.sleeps()
			if r.send(b); reported {
				r.expect(a, uint32(gen), Read)
			}
			r.Remove(a)
			r.Remove(a)
			r.sleeps()
			r.drain(a)
		}
	})
}

func TestBadDescriptorIsRefused(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		a, _ := r.pair()
		r.close(a)
		for _, fd := range []int{a, 1 << 30} {
			if err := r.Add(fd, 1, Read); !errors.Is(err, syscall.EBADF) {
				r.Errorf("adding %d: %v, want EBADF", fd, err)
			}
			r.Remove(fd)
		}
		r.sleeps()
	})
}

func TestDescriptorClosedTooEarlyIsDroppedOrInvalid(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		for _, reported := range []bool{false, true} {
			a, b := r.pair()
			assert.OK(r, r.Add(a, 1, Read))
			if r.sleeps(); reported {
				r.send(b)
				r.expect(a, 1, Read)
			}
			r.close(a)
			events, err := r.Wait(after(30 * time.Millisecond))
			assert.OK(r, err)
			if len(events) > 1 || len(events) == 1 && events[0] != (Event{a, 1, Invalid}) {
				r.Fatalf("got %+v", events)
			}
			r.Remove(a)
			r.sleeps()
		}
	})
}

func TestHalfCloseWakesOnlyTheReader(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		a, b := r.pair()
		r.fill(a)
		assert.OK(r, r.Add(a, 1, Read|Write))
		assert.OK(r, sock.OS.CloseWrite(b))
		for range 3 {
			if r.expect(a, 1, Read)&Write != 0 {
				r.Fatal("a full socket is writable")
			}
		}
		assert.OK(r, r.Modify(a, 2, Write))
		r.sleeps()
	})
}

func TestResetWakesReadersAndWriters(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		for _, interest := range []Events{Read, Write, Read | Write} {
			a, b := r.pair()
			r.fill(a)
			assert.OK(r, r.Add(a, 1, interest))
			r.sleeps()
			sock.OS.ResetOnClose(b)
			r.close(b)
			r.expect(a, 1, interest)
			r.expect(a, 1, interest)
			r.Remove(a)
		}
	})
}

func TestListenerIsReadableAndConnectIsWritable(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		ln := r.listen()
		to, err := sock.AddrOf(ln.Addr().(*net.TCPAddr).AddrPort())
		assert.OK(r, err)
		listener := r.own(ln)
		ln.Close()
		assert.OK(r, r.Add(listener, 1, Read))
		r.sleeps()
		good, err := sock.OS.Connect(sock.Addr{}, to, nil)
		assert.OK(r, err)
		r.open[good] = true
		r.expect(listener, 1, Read)
		r.Remove(listener)
		assert.OK(r, r.Add(good, 2, Write))
		r.expect(good, 2, Write)
		assert.OK(r, sock.OS.PendingError(good))
		r.Remove(good)

		r.close(listener)
		bad, err := sock.OS.Connect(sock.Addr{}, to, nil)
		if err == nil {
			r.open[bad] = true
			assert.OK(r, r.Add(bad, 3, Write))
			r.expect(bad, 3, Write)
			err = sock.OS.PendingError(bad)
		}
		if !errors.Is(err, syscall.ECONNREFUSED) {
			r.Errorf("connecting to a closed port: %v", err)
		}
	})
}

func TestFileAtItsEndIsReady(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		f, err := os.Create(filepath.Join(r.TempDir(), "empty"))
		assert.OK(r, err)
		defer f.Close()
		r.alwaysReady(r.own(f))
	})
}

func (r *rig) alwaysReady(fd int) {
	r.Helper()
	if err := r.Add(fd, 1, Read|Write); !errors.Is(err, ErrAlwaysReady) {
		assert.OK(r, err)
		r.expect(fd, 1, Read|Write)
		r.expect(fd, 1, Read|Write)
		r.Remove(fd)
	}
	r.sleeps()
}

func TestMoreReadyThanFitInABatch(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		fds := make(map[int]bool)
		for range 700 {
			c, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
			assert.OK(r, err)
			fd := r.own(c)
			c.Close()
			err = r.Add(fd, uint32(fd), Write)
			if errors.Is(err, errors.ErrUnsupported) && len(fds) > 100 {
				break // the end of select's set
			}
			assert.OK(r, err)
			fds[fd] = true
		}
		r.expectAll(fds)
		for fd := range fds {
			if r.Remove(fd); fd%3 == 0 {
				assert.OK(r, r.Add(fd, uint32(fd), Write))
			} else {
				delete(fds, fd)
			}
		}
		r.expectAll(fds)
	})
}

func TestDeadlineIsMetWithoutSpinning(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		for _, d := range []time.Duration{-time.Nanosecond, time.Microsecond, 1500 * time.Microsecond, 20 * time.Millisecond} {
			for deadline, waits := after(d), 0; waits == 0 || Now() < deadline; waits++ {
				if events, err := r.Wait(deadline); err != nil || len(events) > 0 || waits > 3 {
					r.Fatalf("wait %d of %v returned %+v, %v", waits, d, events, err)
				}
			}
		}
	})
}

func TestWakeEndsAWaitOrTheNext(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		for range 3 {
			r.Wake()
			_, err := r.Wait(Never)
			assert.OK(r, err)
			r.sleeps()

			woke := make(chan struct{})
			go func() {
				defer close(woke)
				time.Sleep(time.Millisecond)
				runtime.GC() // must not wait for the Wait
				r.Wake()
			}()
			events, err := r.Wait(Never)
			if <-woke; err != nil || len(events) > 0 {
				r.Fatalf("got %+v, %v", events, err)
			}
			r.sleeps()
		}
	})
}

func TestEdgeFiresOncePerChange(t *testing.T) {
	eachBackend(t, EdgeTriggering, func(r *rig) {
		a, b := r.pair()
		assert.OK(r, r.Add(a, 1, Read))
		assert.OK(r, r.Modify(a, 2, Read|Edge))
		for range 2 {
			r.send(b)
			r.expect(a, 2, Read)
			r.sleeps()
		}
		assert.OK(r, r.Modify(a, 3, Read))
		r.expect(a, 3, Read)
		r.expect(a, 3, Read)
	})
}

func TestEarlyCloseNeedsNoRead(t *testing.T) {
	eachBackend(t, EarlyClose, func(r *rig) {
		a, b := r.pair()
		assert.OK(r, r.Add(a, 1, PeerClosed))
		r.send(b)
		r.sleeps()
		assert.OK(r, sock.OS.CloseWrite(b))
		r.expect(a, 1, PeerClosed)
	})
}

func TestHangUpAloneHearsOnlyOfAReset(t *testing.T) {
	eachBackend(t, HangUpAlone, func(r *rig) {
		a, b := r.pair()
		assert.OK(r, r.Add(a, 1, HangUp))
		r.send(b)
		assert.OK(r, sock.OS.CloseWrite(b))
		r.sleeps()
		sock.OS.ResetOnClose(b)
		r.close(b)
		r.expect(a, 1, HangUp)
		r.expect(a, 1, HangUp)
	})
}

func TestShutdownInBothDirectionsIsAHangUp(t *testing.T) {
	eachBackend(t, HangUpAlone, func(r *rig) {
		a, b := r.pair()
		assert.OK(r, r.Add(a, 1, Read|HangUp))
		assert.OK(r, sock.OS.CloseWrite(b))
		if r.expect(a, 1, Read)&HangUp != 0 {
			r.Fatal("a half-close is a hang-up")
		}
		assert.OK(r, sock.OS.CloseWrite(a))
		r.expect(a, 1, Read|HangUp)
	})
}

func TestEmbeddedBackendWakesTheOuterOne(t *testing.T) {
	eachBackend(t, Embeddable, func(outer *rig) {
		backend, err := outer.driver.Open()
		assert.OK(outer, err)
		defer backend.Close()
		inner := &rig{outer.T, backend, outer.driver, nil}
		a, b := outer.pair()
		assert.OK(outer, inner.Add(a, 1, Read))
		fd := backend.(Pollable).Descriptor()
		assert.OK(outer, outer.Add(fd, 9, Read))
		defer outer.Remove(fd)
		for range 2 {
			outer.sleeps()
			outer.send(b)
			outer.expect(fd, 9, Read)
			inner.expect(a, 1, Read)
			outer.drain(a)
			backend.(Pollable).Descriptor()
		}
		inner.Wake()
		outer.expect(fd, 9, Read)
	})
}
