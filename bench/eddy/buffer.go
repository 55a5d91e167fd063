package main

import (
	"bytes"

	"example.com/eddy/bench/turn"
	"example.com/eddy/buffer"
)

// bytesQueued fills a buffer in writes of 100 bytes, and then reads it empty in the same way.
func bytesQueued() {
	var b buffer.Buffer
	total, out, in := turn.Arg(2), bytes.Repeat([]byte("0123456789"), 10), make([]byte, 100)
	turn.Serve(func() turn.Result {
		return turn.Time(total, func() {
			for b.Len() < total {
				b.Write(out)
			}
			for b.Len() > 0 {
				n, _ := b.Read(in)
				require(bytes.Equal(in[:n], out), "wrong bytes")
			}
		})
	})
}

func bytesHeld() {
	var b buffer.Buffer
	turn.Hold(turn.Arg(2), func() { b.WriteByte('x') })
}
