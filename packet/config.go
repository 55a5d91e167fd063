package packet

import (
	"cmp"
	"errors"
	"time"

	"example.com/eddy/internal/sock"
)

// Config holds a socket's limits. A field left zero takes its default, and the zero value is the
// right one for most programs.
type Config struct {
	// MaxSize is how many bytes of a datagram are received. A longer one is cut, and marked as
	// Truncated. By default every datagram fits.
	MaxSize int

	// MaxOutput is how much may wait to be sent, with each datagram counting 64 bytes more than its
	// length. Past it a write fails with ErrFull, though an empty queue takes any one datagram. The
	// default is 4 MiB.
	MaxOutput int

	// MaxRead and MaxWrite are how many datagrams move in one iteration of the loop. The defaults
	// are 64 and 256.
	MaxRead, MaxWrite int

	// CloseTimeout is how long Close waits while no output moves. The default is 30 s.
	CloseTimeout time.Duration
}

func (c Config) withDefaults() (Config, error) {
	if min(c.MaxSize, c.MaxOutput, c.MaxRead, c.MaxWrite) < 0 || c.CloseTimeout < 0 {
		return c, errors.New("packet: the fields of Config must not be negative")
	}
	c.MaxSize = min(cmp.Or(c.MaxSize, sock.MaxDatagram), sock.MaxDatagram)
	c.MaxOutput = cmp.Or(c.MaxOutput, 4<<20)
	c.MaxRead = cmp.Or(c.MaxRead, 64)
	c.MaxWrite = cmp.Or(c.MaxWrite, 256)
	c.CloseTimeout = cmp.Or(c.CloseTimeout, 30*time.Second)
	return c, nil
}
