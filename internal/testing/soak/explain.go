package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"syscall"
)

// A disturbance is something that the run does to the servers from time to time.
type disturbance struct{ changes atomic.Int64 } // odd while it lasts

func (d *disturbance) begin() { d.changes.Add(1) }

func (d *disturbance) end() { d.changes.Add(1) }

func (d *disturbance) mark() int64 { return d.changes.Load() }

// since reports whether there has been one at any time since the mark was taken.
func (d *disturbance) since(mark int64) bool { return mark%2 == 1 || d.mark() != mark }

// A statusError is a reply with another status than was due.
type statusError struct {
	status int
	body   string
}

func (e statusError) Error() string { return fmt.Sprintf("status %d: %.200q", e.status, e.body) }

// errGoingAway is how a server that shuts down ends a WebSocket.
var errGoingAway = errors.New("the server is going away")

// statusClientLeft is the gateway's answer to a half-close.
const statusClientLeft = 499

// isCut reports whether a connection was refused, or has ended early in a way that shows.
func isCut(err error) bool {
	cuts := []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE, syscall.ENOTCONN, syscall.ECONNREFUSED}
	return slices.ContainsFunc(cuts, func(cut error) bool { return errors.Is(err, cut) })
}

// explain returns the cause that excuses the failure of the current exchange, or "" if there is none.
func (v *visit) explain(err error) string {
	reply, _ := errors.AsType[statusError](err)
	throughGateway := v.to.role == gatewayRole
	noFile := v.name == "files" && reply.status == http.StatusServiceUnavailable
	badGateway := throughGateway && reply.status == http.StatusBadGateway
	switch {
	case noFile || badGateway && reply.body == noDescriptor:
		if v.surge.since(v.surges) {
			return "the limit"
		}
	case v.to.role != siteRole && v.restart.since(v.restarts) && (isCut(err) || badGateway || errors.Is(err, errGoingAway)):
		return "a restart"
	case throughGateway && v.halfClosed && (isCut(err) || reply.status == statusClientLeft):
		return "a half-close at the gateway" // which takes it for leaving
	}
	return ""
}
