package eddy_test

import (
	"fmt"
	"reflect"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

// blank zeroes the watchers until restore is called, so that any visit to one goes wrong.
func blank[W any](watchers []W) (restore func()) {
	saved := make([]W, len(watchers))
	reflect.Copy(reflect.ValueOf(saved), reflect.ValueOf(watchers))
	clear(watchers)
	return func() { reflect.Copy(reflect.ValueOf(watchers), reflect.ValueOf(saved)) }
}

func TestChangeToASharedDescriptorVisitsNoOtherWatcher(t *testing.T) {
	r := newRig(t)
	near, far := socketPair(t)
	first := r.watch("first", near, 0)
	readers, fired := make([]eddy.IO, 100), 0
	for i := range readers {
		readers[i].Init(r.Loop, func(eddy.Events) { fired++ })
		assert.OK(t, readers[i].Start(near.fd, eddy.Read))
	}
	last := r.watch("last", near, 0)

	restore := blank(readers)
	r.watch("passing", near, eddy.Write).Stop()
	last.Modify(eddy.Write)
	last.Modify(0)
	first.Stop()
	r.step("")
	restore()

	far.send("x")
	r.step("")
	assert.Equal(t, "the callbacks", fired, len(readers))
}

func TestWatchersOfOneDescriptorKeepTheirStartOrder(t *testing.T) {
	r := newRig(t)
	socket := r.readable()
	var watchers []*eddy.IO
	for i := range 10 {
		watchers = append(watchers, r.watch(fmt.Sprint(i), socket, eddy.Read))
	}
	for _, i := range []int{0, 9, 4, 1, 7, 3, 6} {
		watchers[i].Stop()
	}
	assert.OK(t, watchers[0].Start(socket.fd, eddy.Write))
	r.step("2:Read 5:Read 8:Read 0:Write")
	for _, i := range []int{8, 5, 2} {
		watchers[i].Stop()
	}
	r.step("0:Write")
	watchers[0].Modify(0)
	r.wantSleep()
}

func TestSharingADescriptorAllocatesNothing(t *testing.T) {
	loop := newFastLoop(t, eddy.Config{})
	near, _ := socketPair(t)
	var pair [2]eddy.IO
	assert.Equal(t, "allocations", testing.AllocsPerRun(100, func() {
		for i := range pair {
			pair[i].Init(loop, func(eddy.Events) {})
			assert.OK(t, pair[i].Start(near.fd, eddy.Write|eddy.Once))
		}
		assert.OK(t, loop.Run(noDeadline))
	}), 0)
}
