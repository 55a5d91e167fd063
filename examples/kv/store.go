package main

import (
	"bytes"
	"time"

	"example.com/eddy"
)

type entry struct {
	key    string
	value  []byte
	expiry *eddy.Timer // nil if it never expires
}

// lookup returns the entry for key, or nil. It removes an expired entry whose timer has not run yet.
func (srv *server) lookup(key []byte) *entry {
	e := srv.keys[string(key)]
	if e != nil && e.expiry != nil && e.expiry.Remaining() == 0 {
		srv.remove(e)
		return nil
	}
	return e
}

// store sets key to a copy of value, and leaves its expiry alone.
func (srv *server) store(key, value []byte) *entry {
	e := srv.keys[string(key)]
	if e == nil {
		e = &entry{key: string(key)}
		srv.keys[e.key] = e
	}
	if len(value) == len(e.value) && len(value) < large { // a large one may be on its way to a client
		copy(e.value, value)
	} else {
		e.value = bytes.Clone(value)
	}
	return e
}

// expire schedules the removal of e after ttl, or cancels it if ttl is zero.
func (srv *server) expire(e *entry, ttl time.Duration) {
	if e.expiry != nil {
		e.expiry.Stop()
		e.expiry = nil
	}
	if ttl > 0 {
		e.expiry = srv.loop.After(ttl, func() { srv.remove(e) })
	}
}

func (srv *server) remove(e *entry) {
	srv.expire(e, 0)
	delete(srv.keys, e.key)
}
