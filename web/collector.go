package web

import (
	"example.com/eddy/buffer"
	"example.com/eddy/stream"
)

var errNoMemory = &causeError{"too many large bodies at once", stream.ErrMemoryLimit}

// A collector gathers a body in pooled memory.
type collector struct {
	pieces   buffer.Buffer
	reserved int // its part of its loop's total
}

// add fails if the body is large, and would take the total past the memory limit of s. The body is counted at up
// to twice its length, for it has yet to be joined. That follows what has arrived: most only caps it.
func (c *collector) add(piece []byte, most int, total *int, s *stream.Stream) error {
	if size := c.pieces.Len() + len(piece); size > c.reserved {
		more := min(2*size, most) - c.reserved
		if size > maxWaiting && more > s.Config().MaxLoopMemory-*total {
			return errNoMemory
		}
		*total += more
		c.reserved += more
	}
	c.pieces.Write(piece)
	return nil
}

// longestBody returns how long a body may become, given the length that is declared, or a negative one.
func longestBody(declared int64, maxBody int) int {
	if declared < 0 {
		return maxBody
	}
	return int(min(declared, int64(maxBody)))
}

// joined lends the body until drop.
func (c *collector) joined() []byte {
	body, _ := c.pieces.Contiguous(c.pieces.Len()) // it holds no file range, and so cannot fail
	return body
}

func (c *collector) drop(total *int) {
	if c.reserved > 0 {
		*total -= c.reserved
		c.reserved = 0
		c.pieces.Reset()
	}
}
