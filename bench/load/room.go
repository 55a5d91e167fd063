package main

import (
	"bytes"
	"log"

	"example.com/eddy/bench/turn"
)

// A roomLoad has its first member send a burst of messages, and the next once every member has them all.
type roomLoad struct {
	members   []member
	bursts    []message
	burst     int // messages in one
	frameSize int
	sent      int // bursts
	ready     *readySet
	input     []byte
	watch     stopwatch
}

type member struct {
	*end
	got int // bytes of this burst
}

func joinRoom(port, members, size, burst int) *roomLoad {
	l := &roomLoad{bursts: framedMessages("ascii", size, burst), burst: burst, ready: newReadySet(), input: make([]byte, 256<<10)}
	l.frameSize = len(l.bursts[0].want) / burst
	for i := range members {
		e := dialWebSocket(port, "/room", false)
		e.roundTrip(clientFrame(pingFrame, nil), pongFrame) // by when it has joined
		e.blocking = false
		l.members = append(l.members, member{end: e})
		l.ready.add(e.fd, i)
	}
	return l
}

var emptyPing = serverFrame(pingFrame, nil)

// pull checks what has arrived, and reports whether that has completed the member's burst. Members are silent, so a
// server may ping them between two messages.
func (l *roomLoad) pull(m *member, want []byte) bool {
	before := m.got
	for p := l.input[:m.receive(l.input)]; len(p) > 0; {
		if m.got%l.frameSize == 0 && bytes.HasPrefix(p, emptyPing) {
			turn.Must(m.Write(clientFrame(pongFrame, nil)))
			p = p[len(emptyPing):]
			continue
		}
		n := min(len(p), l.frameSize-m.got%l.frameSize)
		if !bytes.HasPrefix(want[m.got:], p[:n]) {
			log.Fatal("a member got wrong bytes")
		}
		p, m.got = p[n:], m.got+n
	}
	return before < len(want) && m.got == len(want)
}

func (l *roomLoad) broadcast() {
	l.sent++
	burst := l.bursts[l.sent%len(l.bursts)]
	turn.Must(l.members[0].Write(burst.sent))
	for waiting := len(l.members); waiting > 0; {
		for _, event := range l.ready.poll(&l.watch) {
			if done := l.pull(&l.members[event.Fd], burst.want); done {
				waiting--
			}
		}
	}
	for i := range l.members {
		l.members[i].got = 0
	}
}

// takeTurn counts deliveries, and times each burst until the last member has it.
func (l *roomLoad) takeTurn() turn.Result {
	w := &l.watch
	w.start()
	for began, more := w.now(), true; more; began, more = w.lap(began) {
		l.broadcast()
	}
	return w.result().Times(l.burst * len(l.members))
}
