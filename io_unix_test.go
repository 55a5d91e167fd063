//go:build unix

package eddy_test

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"weak"

	"golang.org/x/sys/unix"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

func pipe(t *testing.T) (r, w *end) {
	var fds [2]int
	assert.OK(t, unix.Pipe(fds[:]))
	return newEnd(t, fds[0]), newEnd(t, fds[1])
}

func (e *end) dup() *end {
	fd, err := unix.Dup(e.fd)
	assert.OK(e.t, err)
	return newEnd(e.t, fd)
}

// replaceWith closes e's file, and gives its number to the file of other.
func (e *end) replaceWith(other *end) { assert.OK(e.t, unix.Dup2(other.fd, e.fd)) }

func openPath(t *testing.T, path string) *end {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT, 0o600)
	assert.OK(t, err)
	return newEnd(t, fd)
}

func TestReusedNumberGetsNothingMeantForTheOldFile(t *testing.T) {
	r := newRig(t)
	socket := r.readable()
	fresh, far := socketPair(t)
	old := r.watch("old", socket, eddy.Read)
	r.timer(1, func() {
		wantState(t, old, "active and pending")
		old.Stop()
		socket.replaceWith(fresh)
		r.watch("new", socket, eddy.Read)
	}).Feed()
	r.step("")
	r.wantSleep()
	far.send("x")
	r.step("new:Read")
}

func TestDuplicatesAreWatchedSeparately(t *testing.T) {
	r := newRig(t)
	socket := r.readable()
	first, second := r.watch("first", socket, eddy.Read), r.watch("second", socket.dup(), eddy.Write)
	second.SetPriority(-1)
	r.step("first:Read second:Write")
	first.Stop()
	socket.close()
	r.step("second:Write")
}

func TestDescriptorThatTheKernelStillHoldsCanBeWatchedAgain(t *testing.T) {
	r := newRig(t)
	socket := r.readable()
	keeper, w := socket.dup(), r.watch("io", socket, eddy.Read)
	socket.replaceWith(r.readable())
	w.Stop() // too late to remove the first file
	socket.replaceWith(keeper)
	assert.OK(t, w.Start(socket.fd, eddy.Write))
	r.step("io:Write")
}

func TestDescriptorThatTheKernelDroppedCanBeModified(t *testing.T) {
	r := newRig(t)
	socket := r.readable()
	w := r.watch("io", socket, eddy.Read)
	socket.replaceWith(r.readable())
	w.Modify(eddy.Write)
	r.step("io:Write")
}

func TestSurvivingDuplicateReachesNoCallback(t *testing.T) {
	for name, leave := range map[string]func(*rig, *eddy.IO, *end){
		"stop, close": func(_ *rig, w *eddy.IO, e *end) { w.Stop(); e.close() },
		"close, stop": func(_ *rig, w *eddy.IO, e *end) { e.close(); w.Stop() },
		"close, stop, reuse": func(r *rig, w *eddy.IO, e *end) {
			quiet, _ := socketPair(r.t)
			e.replaceWith(quiet)
			w.Stop()
			r.watch("new", e, eddy.Read)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			near, far := socketPair(t)
			bystander, itsPeer := socketPair(t)
			near.dup()
			r.watch("bystander", bystander, eddy.Read|eddy.Once)
			leave(r, r.watch("old", near, eddy.Read), near)
			far.send("x")
			r.wantSleep()

			itsPeer.send("x")
			r.step("bystander:Read")
			r.whenAsleep(r.Remote().Stop)
			assert.ErrorIs(t, r.RunForever(r.ctx), eddy.ErrStopped)
			assert.OK(t, r.ctx.Err())
		})
	}
}

func TestFilesAreAlwaysReady(t *testing.T) {
	for _, path := range []string{t.TempDir() + "/file", os.DevNull} {
		r := newRig(t)
		w := r.watch("io", openPath(t, path), eddy.Read)
		r.step("io:Read")
		assert.OK(t, r.RunOnce(r.ctx))
		r.expect("io:Read")
		w.Modify(0)
		r.wantSleep()
		w.Modify(eddy.Read | eddy.Write)
		r.step("io:Read|Write")
		w.Stop()
		r.wantSleep()
	}
}

func TestFileHasOneEdge(t *testing.T) {
	r := newRig(t)
	r.need(eddy.EdgeTriggering, "edge triggering")
	r.watch("io", openPath(t, t.TempDir()+"/file"), eddy.Read|eddy.Edge)
	r.step("io:Read")
	r.wantSleep()
}

func TestDescriptorFoundBadLaterFailsItsWatchers(t *testing.T) {
	r := newRig(t)
	socket, _ := socketPair(t)
	first, second := r.watch("first", socket, eddy.Read), r.watch("second", socket, eddy.Read)
	socket.close()
	first.Modify(eddy.Write)
	r.run("first:Failed second:Failed")
	assert.ErrorIs(t, first.Err(), unix.EBADF)
	assert.ErrorIs(t, second.Err(), unix.EBADF)
}

func TestBrokenPipeWakesItsWriter(t *testing.T) {
	r := newRig(t)
	out, in := pipe(t)
	in.fill()
	r.watch("writer", in, eddy.Write)
	r.wantSleep()
	out.close()
	r.step("writer:Write")
}

func TestEveryLineOfAPipeArrivesBeforeItsEnd(t *testing.T) {
	r := newRig(t)
	out, in := pipe(t)
	var sent, received strings.Builder
	var writer, reader eddy.IO
	lines := 0
	writer.Init(r.Loop, func(eddy.Events) {
		for range 50 { // few enough to fit whenever the pipe is writable
			line := fmt.Sprintln(lines)
			lines++
			in.send(line)
			sent.WriteString(line)
		}
		if lines == 20_000 {
			writer.Stop()
			in.close()
		}
	})
	reader.Init(r.Loop, func(eddy.Events) {
		text, ended := out.receive()
		received.WriteString(text)
		if ended {
			reader.Stop()
		}
	})
	assert.OK(t, writer.Start(in.fd, eddy.Write))
	assert.OK(t, reader.Start(out.fd, eddy.Read))
	r.run("")
	assert.Equal(t, "all arrived", received.String() == sent.String(), true)
}

func TestWakeUpsRacingCloseTouchNoReusedDescriptor(t *testing.T) {
	for range 50 {
		t.Run("", func(t *testing.T) {
			loop := newFastLoop(t, eddy.Config{MaxPosts: 64})
			var senders sync.WaitGroup
			for range 8 {
				senders.Go(func() {
					for loop.Remote().PostWait(t.Context(), nothing) == nil {
						loop.Remote().Stop()
					}
					loop.Remote().Break()
				})
			}
			for range 5 {
				assert.ErrorIs(t, loop.RunForever(timeoutContext(t)), eddy.ErrStopped)
			}
			assert.OK(t, loop.Close())
			a, b := socketPair(t) // unlike a pipe's, both numbers would take a write
			c, d := socketPair(t)
			senders.Wait()
			for _, e := range []*end{a, b, c, d} {
				text, _ := e.receive()
				assert.Equal(t, "what arrived", text, "")
			}
		})
	}
}

func TestStartConnKeepsItsFileFromTheCollector(t *testing.T) {
	r := newRig(t)
	reader, writer, err := os.Pipe()
	assert.OK(t, err)
	defer writer.Close()
	file := weak.Make(reader)
	collected := func() bool {
		runtime.GC()
		return file.Value() == nil
	}
	w := r.io("pipe", func() { assert.Equal(t, "collected in the callback", collected(), false) })
	assert.OK(t, w.StartConn(reader, eddy.Read|eddy.Once))
	assert.Equal(t, "collected while watched", collected(), false)
	assert.Must(writer.WriteString("x"))
	r.run("pipe:Read")
	assert.Equal(t, "collected once stopped", collected(), true)
	fd := w.FD()
	assert.Eventually(t, "the file to close", func() bool { return unix.Fstat(fd, new(unix.Stat_t)) != nil })
	runtime.KeepAlive(w)
}

func TestStartConnRefusesAClosedFile(t *testing.T) {
	f := assert.Must(os.Open(os.DevNull))
	assert.OK(t, f.Close())
	w := newRig(t).io("closed")
	if err := w.StartConn(f, eddy.Read); err == nil || w.Active() {
		t.Errorf("got error %v, and active is %v", err, w.Active())
	}
}
