package packet

import (
	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// UseDatagramIO gives an unused loop another DatagramIO.
func UseDatagramIO(loop *eddy.Loop, io sock.DatagramIO) { loopStates.Get(loop).io = io }
