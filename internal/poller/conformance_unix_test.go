//go:build unix

package poller

import (
	"errors"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/testing/assert"
)

func (r *rig) pipe() (from, to int) {
	r.Helper()
	reader, writer, err := os.Pipe()
	assert.OK(r, err)
	defer reader.Close()
	defer writer.Close()
	return r.own(reader), r.own(writer)
}

func TestClosingOneEndOfAPipeWakesTheOther(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		from, to := r.pipe()
		assert.OK(r, r.Add(from, 1, Read))
		r.sleeps()
		r.close(to)
		r.expect(from, 1, Read)
		r.Remove(from)

		from, to = r.pipe()
		for err := error(nil); err == nil; {
			_, err = unix.Write(to, make([]byte, 4096))
		}
		assert.OK(r, r.Add(to, 2, Write))
		r.sleeps()
		r.close(from)
		r.expect(to, 2, Write)
		r.Remove(to)
		r.alwaysReady(to)
	})
}

func TestNullDeviceIsReady(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		f, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
		assert.OK(r, err)
		defer f.Close()
		r.alwaysReady(r.own(f))
	})
}

func TestModifyAddsAReusedNumber(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		a, _ := r.pair()
		c, d := r.pair()
		assert.OK(r, r.Add(a, 1, Read))
		assert.OK(r, unix.Dup2(c, a))
		assert.OK(r, r.Modify(a, 2, Read))
		r.send(d)
		r.expect(a, 2, Read)
	})
}

func TestOwnDescriptorsAreOutOfReach(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		var own []int
		for fd := range 1024 {
			if r.Backend.(interface{ owns(int) bool }).owns(fd) {
				own = append(own, fd)
			}
		}
		if len(own) < 2 {
			r.Fatalf("the backend owns %v", own)
		}
		for _, fd := range own {
			if err := r.Add(fd, 1, Write); !errors.Is(err, unix.EBADF) {
				r.Errorf("adding %d: %v, want EBADF", fd, err)
			}
			r.Remove(fd)
		}
		r.Wake()
		_, err := r.Wait(Never)
		assert.OK(r, err)
	})
}

func TestOnlySelectRefusesAHighDescriptor(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		a, _ := r.pair()
		high, err := unix.FcntlInt(uintptr(a), unix.F_DUPFD_CLOEXEC, selectLimit)
		if err != nil {
			r.Skipf("the descriptor limit is below %d: %v", selectLimit, err)
		}
		r.open[high] = true
		if err = r.Add(high, 1, Write); r.driver.Name != "select" {
			assert.OK(r, err)
			r.expect(high, 1, Write)
		} else if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "only descriptors below") {
			r.Errorf("got %v", err)
		}
		r.Remove(high)
		r.sleeps()
	})
}
