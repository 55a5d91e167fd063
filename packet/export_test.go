package packet

import (
	"testing"

	"example.com/eddy/internal/sock"
)

// UseCarrier gives loops another carrier until the test ends.
func UseCarrier(t testing.TB, open func() sock.Carrier) {
	usual := newCarrier
	newCarrier = open
	t.Cleanup(func() { newCarrier = usual })
}
