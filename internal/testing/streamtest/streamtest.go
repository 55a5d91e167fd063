// Package streamtest holds the one suite that every kind of stream must pass, and the rig that it
// is built on.
package streamtest

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"example.com/eddy"
	"example.com/eddy/eddytest/sim"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/wine"
	"example.com/eddy/stream"
)

// A Kind is a kind of stream.
type Kind struct {
	// Connect returns two streams on loop, with the given configuration, that are connected to each
	// other or on their way there. It may run the loop.
	Connect func(t *testing.T, loop *eddy.Loop, config stream.Config) (a, b *stream.Stream)

	// Overshoot is how far the input may pass the read high mark.
	Overshoot int

	// NoReset says that the transport cannot tell the peer of an abort.
	NoReset bool

	simulated bool
}

// The kinds that have no filter.
var (
	TCP  = Kind{Connect: sockets("tcp"), NoReset: wine.Running}
	Unix = Kind{Connect: sockets("unix"), NoReset: true}
	Pair = Kind{Connect: func(t *testing.T, loop *eddy.Loop, config stream.Config) (a, b *stream.Stream) {
		a, b, err := stream.Pair(loop, config)
		assert.OK(t, err)
		return a, b
	}}

	// These are for [Run] alone, which gives them the loop of a simulated host.
	SimulatedTCP  = Kind{Connect: sockets("tcp"), simulated: true}
	SimulatedUnix = Kind{Connect: sockets("unix"), NoReset: true, simulated: true}
)

// sockets makes a dialled stream and an accepted one.
func sockets(network string) func(*testing.T, *eddy.Loop, stream.Config) (a, b *stream.Stream) {
	return func(t *testing.T, loop *eddy.Loop, config stream.Config) (a, b *stream.Stream) {
		address := "socket" // in a simulation, which has no files
		if network != "unix" || loop.Backend().Name != "sim" {
			address = Address(t, network)
		}
		ln, err := stream.Listen(loop, network, address, stream.ListenConfig{Stream: config})
		assert.OK(t, err)
		defer ln.Close()
		ln.Serve(func(s *stream.Stream) { b = s })
		a, err = stream.Dial(t.Context(), loop, network, ln.Addr().String(), stream.DialConfig{Stream: config})
		assert.OK(t, err)
		connected := false
		a.SetHandler(&stream.Handler{Connected: func(*stream.Stream) { connected = true }})
		NewRig(t, loop).Until("the connection", func() bool { return connected && b != nil })
		return a, b
	}
}

// Filtered returns the kind that has a filter from newFilter at each end of k, which may add
// overshoot bytes too many.
func (k Kind) Filtered(newFilter func() stream.Filter, overshoot int) Kind {
	connect := k.Connect
	k.Overshoot = overshoot
	k.Connect = func(t *testing.T, loop *eddy.Loop, config stream.Config) (a, b *stream.Stream) {
		a, b = connect(t, loop, config)
		a, err := stream.Stack(a, newFilter())
		assert.OK(t, err)
		b, err = stream.Stack(b, newFilter())
		assert.OK(t, err)
		return a, b
	}
	return k
}

// Connect returns two streams of a kind, which have carried a byte each way and recorded nothing.
func (r *Rig) Connect(k Kind, config stream.Config) (a, b *End) {
	r.T.Helper()
	near, far := k.Connect(r.T, r.Loop, config)
	a, b = r.Watch(near), r.Watch(far)
	a.WriteString("a")
	b.WriteString("b")
	a.AwaitText("b")
	b.AwaitText("a")
	r.Settle()
	a.Forget()
	b.Forget()
	return a, b
}

// A fixture is one test of one kind.
type fixture struct {
	*Rig
	kind Kind
}

func (x fixture) connect(config stream.Config) (a, b *End) { return x.Connect(x.kind, config) }

// newRig returns a rig with a loop that suits the kind.
func (k Kind) newRig(t *testing.T, config eddy.Config) *Rig {
	if !k.simulated {
		return NewFastRig(t, config)
	}
	s := sim.New(t, sim.Config{}) // without splits: the suite counts on a short write arriving whole, as on loopback
	return NewRig(t, s.AddHost("host", sim.HostConfig{Loop: config}, nil).NewLoop())
}

// Run tests a kind of stream, on the real clock unless the kind is simulated.
func Run(t *testing.T, kind Kind) {
	for _, test := range slices.Concat(flowTests, endTests, deferredTests, failureTests) {
		name := runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name()
		t.Run(name[strings.LastIndexByte(name, '.')+1:], func(t *testing.T) {
			test(t, fixture{kind.newRig(t, eddy.Config{}), kind})
		})
	}
}
