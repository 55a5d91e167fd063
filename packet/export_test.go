package packet

import (
	"testing"

	"example.com/eddy/internal/sock"
)

// UseDatagramIO gives loops another DatagramIO until the test ends.
func UseDatagramIO(t testing.TB, open func() sock.DatagramIO) {
	usual := newDatagramIO
	newDatagramIO = open
	t.Cleanup(func() { newDatagramIO = usual })
}
