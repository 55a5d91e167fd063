//go:build unix

package eddy_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
)

func raise(sig syscall.Signal) { _ = syscall.Kill(os.Getpid(), sig) }

func TestEveryWatcherOfASignalFiresEvenForOneBeforeTheRun(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	urgent, stopped := r.signal("urgent"), r.signal("stopped")
	urgent.SetPriority(eddy.MaxPriority)
	for _, w := range []*eddy.Signal{r.signal("a", stopped.Stop), stopped, r.signal("b"), urgent} {
		assert.OK(t, w.Start(syscall.SIGUSR1))
	}
	assert.OK(t, r.signal("other").Start(syscall.SIGUSR2))
	raise(syscall.SIGUSR1)
	r.next("urgent a b")
	raise(syscall.SIGUSR2)
	r.next("other")
}

func TestSignalDuringItsOwnCallbackIsNotLost(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	left := 200
	var w eddy.Signal
	w.Init(r.Loop, func(os.Signal) {
		left--
		if left == 0 {
			w.Stop()
		} else {
			raise(syscall.SIGUSR1)
		}
	})
	assert.OK(t, w.Start(syscall.SIGUSR1))
	raise(syscall.SIGUSR1)
	r.run("")
	assert.Equal(t, "signals left", left, 0)
}

func TestSignalsMergeAndACallbackFollowsTheLast(t *testing.T) {
	const n = 2000
	r := newRealRig(t, eddy.Config{MaxPosts: 2})
	var sent atomic.Int32
	flood := func() {
		for range n {
			sent.Add(1)
			raise(syscall.SIGUSR1)
		}
	}
	w := r.signal("w")
	assert.OK(t, w.Start(syscall.SIGUSR1))
	flood()
	r.post(nothing) // the flood has not filled the queue
	for len(r.log) == 0 {
		assert.OK(t, r.RunOnce(r.ctx))
	}
	r.expect("w")
	w.Stop()

	w.Init(r.Loop, func(os.Signal) {
		if sent.Load() == 2*n {
			r.Stop()
		}
	})
	assert.OK(t, w.Start(syscall.SIGUSR1))
	done := make(chan struct{})
	go func() {
		defer close(done)
		flood()
	}()
	r.runTo(eddy.ErrStopped, "")
	<-done
}

func TestSignalReachesEveryLoopAndOtherSubscribers(t *testing.T) {
	a, b := newRealRig(t, eddy.Config{}), newRealRig(t, eddy.Config{})
	subscriber := make(chan os.Signal, 1)
	signal.Notify(subscriber, syscall.SIGUSR2)
	defer signal.Stop(subscriber)
	heard := func() {
		t.Helper()
		select {
		case <-subscriber:
		case <-a.ctx.Done():
			t.Fatal("the subscriber heard nothing")
		}
	}
	first, second := a.signal("a"), b.signal("b")
	assert.OK(t, errors.Join(first.Start(syscall.SIGUSR2), second.Start(syscall.SIGUSR2)))
	raise(syscall.SIGUSR2)
	a.next("a")
	b.next("b")
	heard()

	first.Stop()
	raise(syscall.SIGUSR2)
	b.next("b")
	heard()
	a.step("")

	assert.OK(t, b.Close())
	raise(syscall.SIGUSR2)
	heard()
}

// Each signal that Start accepts must come, or a program would wait for it in vain.
func TestEverySignalThatIsAcceptedArrives(t *testing.T) {
	out, err := proctest.Command(t, "catch-all").CombinedOutput()
	var caught int
	if _, scanErr := fmt.Sscan(string(out), &caught); err != nil || scanErr != nil || caught < 20 {
		t.Errorf("got %q and %v", out, err)
	}
	r := newRig(t)
	assert.ErrorIs(t, r.signal("w").Start(syscall.SIGSTOP), errors.ErrUnsupported)
	assert.ErrorIs(t, r.signal("w").Start(syscall.SIGPROF), errors.ErrUnsupported)
}

func TestSignalHasItsOldEffectAfterTheLastStop(t *testing.T) {
	out, err := proctest.Command(t, "release", "default").Output()
	assert.Equal(t, "a fatal signal's outcome", fmt.Sprint(string(out), err), "caught caught signal: terminated")
	out, err = proctest.Command(t, "release", "ignored").Output()
	assert.Equal(t, "an ignored signal's outcome", fmt.Sprint(string(out), err), "caught caught alive<nil>")
}

func TestWriteToAClosedPeerIsOnlyAnError(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	w := r.signal("w")
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	assert.OK(t, err)
	defer syscall.Close(fds[0])
	assert.OK(t, syscall.Close(fds[1]))
	assert.OK(t, w.Start(syscall.SIGPIPE))
	_, err = syscall.Write(fds[0], []byte("x"))
	assert.ErrorIs(t, err, syscall.EPIPE)
	r.next("w")
	w.Stop()
	_, err = syscall.Write(fds[0], []byte("x"))
	assert.ErrorIs(t, err, syscall.EPIPE)
}

func init() {
	// catch raises sig under a watcher of its own, and reports whether that could start.
	catch := func(sig syscall.Signal) bool {
		loop, err := eddy.New(eddy.Config{})
		if err != nil {
			panic(err)
		}
		defer loop.Close()
		var w eddy.Signal
		w.Init(loop, func(os.Signal) { w.Stop() })
		if w.Start(sig) != nil {
			return false
		}
		raise(sig)
		ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
		defer cancel()
		if loop.Run(ctx) != nil {
			panic(fmt.Sprintf("%v did not come", sig))
		}
		return true
	}
	roles["catch-all"] = func([]string) {
		caught, last := 0, syscall.Signal(128)
		if os.Getenv("EDDY_TEST_EXEC") != "" && runtime.GOOS == "linux" {
			last = 60 // an emulator keeps some real-time signals for itself
		}
		for sig := range last {
			if catch(sig) {
				caught++
			}
		}
		fmt.Println(caught)
	}
	roles["release"] = func(args []string) {
		wait := time.Minute
		if args[0] == "ignored" {
			signal.Ignore(syscall.SIGTERM)
			wait = 100 * ms // time enough to die
		}
		for range 2 {
			if catch(syscall.SIGTERM) {
				fmt.Print("caught ")
			}
		}
		raise(syscall.SIGTERM)
		time.Sleep(wait)
		fmt.Print("alive")
	}
}

// The signals keep coming, so a timer whose wait began again after each would never fire.
func TestSignalsNeitherFailTheWaitNorStretchATimer(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGWINCH)
	defer signal.Stop(signals)
	go func() {
		for ; r.ctx.Err() == nil; time.Sleep(ms / 2) {
			_ = unix.Kill(os.Getpid(), unix.SIGWINCH)
		}
	}()
	<-signals
	start := time.Now()
	r.After(50*ms, r.logs("timer"))
	r.run("timer")
	assert.Equal(t, "early", time.Since(start) < 50*ms, false)
}

func TestSignalThatPreemptsGoroutinesIsRefused(t *testing.T) {
	assert.ErrorIs(t, newRig(t).signal("w").Start(unix.SIGURG), errors.ErrUnsupported)
}
