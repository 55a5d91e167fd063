package poller

import (
	"errors"
	"testing"
	"time"

	"golang.org/x/sys/windows"

	"example.com/eddy/internal/testing/assert"
)

func TestDeadlineDoesNotWaitForThePortsCoarseTimeout(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		r.Backend.(*iocp).unit = testTimeout
		r.Wake()
		_, err := r.Wait(after(time.Hour))
		assert.OK(r, err)
		for range 3 {
			deadline := after(2 * time.Millisecond)
			_, err := r.Wait(deadline)
			assert.OK(r, err)
			if late := time.Duration(Now() - deadline); late < 0 || late > testTimeout/2 {
				r.Fatalf("the wait ended %v late", late)
			}
		}
	})
}

func TestBaseSocketIsFoundBeneathProvidersThatHideIt(t *testing.T) {
	eachBackend(t, 0, func(r *rig) {
		ask := queryHandle
		defer func() { queryHandle = ask }()
		a, _ := r.pair()
		base, _ := r.pair()
		const middle = 1 << 20
		beneath := map[windows.Handle]windows.Handle{windows.Handle(a): middle, middle: windows.Handle(base)}
		for _, honest := range []uint32{sioBSPHandleSelect, sioBSPHandlePoll, sioBSPHandle, 0} {
			queryHandle = func(socket windows.Handle, ioctl uint32) (windows.Handle, error) {
				switch next, layered := beneath[socket]; {
				case !layered:
					return ask(socket, ioctl)
				case ioctl == sioBaseHandle:
					return 0, windows.WSAEOPNOTSUPP
				case ioctl == honest:
					return next, nil
				}
				return socket, nil
			}
			switch got, err := baseSocket(a); {
			case honest == 0 && !errors.Is(err, windows.WSAEOPNOTSUPP):
				r.Errorf("with no way down: got %v, %v", got, err)
			case honest != 0 && (err != nil || got != windows.Handle(base)):
				r.Errorf("by %#x: got %v, %v, want %v", honest, got, err, base)
			}
		}
		queryHandle = func(socket windows.Handle, ioctl uint32) (windows.Handle, error) {
			if ioctl == sioBaseHandle {
				return 0, windows.WSAEOPNOTSUPP
			}
			return socket ^ 4, nil
		}
		if got, err := baseSocket(a); err == nil {
			r.Errorf("with providers in a circle: got %v", got)
		}
	})
}
