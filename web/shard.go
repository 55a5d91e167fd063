package web

import (
	"net/http"
	"slices"
	"time"

	"example.com/eddy"
	"example.com/eddy/web/internal/http1"
)

const maxSpareExchanges = 256

// A shard is what a server's connections on one loop share.
type shard struct {
	loop    *eddy.Loop
	handler Handler
	config  *Config
	limits  http1.Limits

	ready, running []*conn // that have work to do outside their stream's callbacks
	runner         eddy.Timer

	spare     []*exchange
	collected int    // memory of the bodies that are being collected
	scratch   []byte // for building what one call writes

	date      []byte // the field line
	dateUntil eddy.Instant
}

// runReady leaves the connections that are scheduled meanwhile to its next call, so that the loop can poll.
func (sh *shard) runReady() {
	defer func() {
		if len(sh.running) > 0 { // a callback has not returned
			sh.runner.Feed()
		}
	}()
	sh.running, sh.ready = append(sh.running, sh.ready...), slices.Delete(sh.ready, 0, len(sh.ready))
	all := sh.running
	for len(sh.running) > 0 {
		c := sh.running[0]
		sh.running[0], sh.running, c.scheduled = nil, sh.running[1:], false
		c.advance()
	}
	sh.running = all[:0]
}

func (sh *shard) newExchange(c *conn) (x *exchange) {
	if last := len(sh.spare) - 1; last >= 0 {
		x, sh.spare = sh.spare[last], sh.spare[:last]
	} else {
		x = new(exchange)
	}
	x.conn = c
	return x
}

func (sh *shard) recycle(x *exchange) {
	x.reset()
	if len(sh.spare) < maxSpareExchanges {
		sh.spare = append(sh.spare, x)
	}
}

func (sh *shard) dateLine() []byte {
	if now := sh.loop.Now(); now >= sh.dateUntil || sh.date == nil {
		wall := sh.loop.WallClock().UTC()
		sh.date = append(wall.AppendFormat(append(sh.date[:0], "Date: "...), http.TimeFormat), "\r\n"...)
		sh.dateUntil = now.Add(time.Second - time.Duration(wall.Nanosecond()))
	}
	return sh.date
}
