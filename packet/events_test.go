package packet_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/packet"
)

func newVirtualRig(t *testing.T) (*rig, *eddytest.Clock) {
	loop, clock := eddytest.NewVirtualLoop(t, eddy.Config{})
	return newRig(t, sock.OS.NewDatagramIO(), loop), clock
}

func TestClosingTheLoopClosesTheOldestSocketFirst(t *testing.T) {
	r, _ := newVirtualRig(t)
	var got []string
	var sockets []*packet.Socket
	for _, name := range numbers(20) {
		s := r.listen(packet.Config{})
		s.SetHandler(&packet.Handler{Closed: func(*packet.Socket, error) { got = append(got, name) }})
		sockets = append(sockets, s)
	}
	sockets[7].Close()
	r.spin()
	assert.OK(r, r.loop.Close())
	if want := slices.Concat([]string{"7"}, slices.Delete(numbers(20), 7, 8)); !slices.Equal(got, want) {
		t.Errorf("the order was %v, want %v", got, want)
	}
}

func TestClosedGoesOnceToTheFirstHandlerThatHasOne(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s, _, _, bad := r.unsendable()
		r.write(s, bad, "lost")
		s.Close()
		r.spin()
		s.SetHandler(&packet.Handler{})
		r.spin()
		first := record(s)
		if len(first.closed) > 0 {
			r.Error("Closed ran inside SetHandler")
		}
		r.spin()
		second := record(s)
		r.spin()
		if len(first.closed) != 1 || len(second.closed) != 0 || !errors.As(first.closed[0], new(*packet.UnsentError)) {
			r.Errorf("the first handler was told %v, and the second %v", first.closed, second.closed)
		}
	})
}

func TestClosingTheLoopTellsAHandlerThatCameLate(t *testing.T) {
	r, _ := newVirtualRig(t)
	s := r.listen(packet.Config{})
	s.Close()
	r.spin()
	l := record(s)
	if assert.OK(r, r.loop.Close()); len(l.closed) != 1 || l.closed[0] != nil {
		t.Errorf("Closed was told %v, want nil once", l.closed)
	}
}

func TestCloseTriesAgainBeforeItGivesUp(t *testing.T) {
	r, clock := newVirtualRig(t)
	s, sink := r.listen(packet.Config{}), r.conn("127.0.0.1:0")
	l := record(s)
	s.SetPriority(eddy.MinPriority) // so that the timeout is seen before the room
	r.gate.room = 0
	r.write(s, peerAt(sink), "a")
	s.Close()
	r.spin()
	clock.Advance(time.Minute)
	r.gate.room = 1
	assert.OK(r, r.closedWith(l))
	r.read(sink, "a")
}

func TestCloseTimeoutFollowsASuspension(t *testing.T) {
	r, clock := newVirtualRig(t)
	s := r.listen(packet.Config{})
	l := record(s)
	r.gate.room = 0
	r.write(s, peer(s), "a")
	s.Close()
	r.spin()
	r.loop.Suspend()
	clock.Advance(time.Hour)
	r.loop.Resume()
	if r.spin(); len(l.closed) > 0 {
		t.Fatalf("closed with %v", l.closed)
	}
	clock.Advance(30 * time.Second)
	r.expectUnsent(r.closedWith(l), 1, packet.ErrCloseTimeout)
}

// slowHandler has a method for each callback, and each takes longer than the one before.
type slowHandler struct {
	clock *eddytest.Clock
	calls time.Duration
}

func (h *slowHandler) work() {
	h.calls++
	h.clock.Advance(h.calls * time.Second)
}

func (h *slowHandler) onData(*packet.Socket, packet.Datagram) { h.work() }
func (h *slowHandler) onDrained(*packet.Socket)               { h.work() }
func (h *slowHandler) onError(*packet.Socket, error)          { h.work() }
func (h *slowHandler) onClosed(*packet.Socket, error)         { h.work() }

func TestMeterNamesTheHandlersFunctions(t *testing.T) {
	r, clock := newVirtualRig(t)
	meter, h := r.loop.Meter(), &slowHandler{clock: clock}
	s, _, good, bad := r.unsendable()
	check := func(name string, handler packet.Handler, cause func()) {
		before := h.calls
		s.SetHandler(&handler)
		cause()
		r.until(func() bool { return h.calls > before })
		if got := meter.Read().SlowestCallback; !strings.Contains(got, name) {
			t.Errorf("the slowest callback is %s, want %s", got, name)
		}
	}
	check("onData", packet.Handler{Data: h.onData}, func() { r.send(s.LocalAddr(), "a") })
	check("onDrained", packet.Handler{Drained: h.onDrained}, func() { r.write(s, good, "a") })
	check("onError", packet.Handler{Error: h.onError}, func() { r.write(s, bad, "a") })
	check("onClosed", packet.Handler{Closed: h.onClosed}, s.Close)
}
