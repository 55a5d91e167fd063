package websocket

import (
	"slices"

	"example.com/eddy"
	"example.com/eddy/websocket/internal/wire"
)

// A loopState is what the connections of one loop share.
type loopState struct {
	unopened []*Conn // their Open may be due
	opener   eddy.Timer

	reader    wire.Reader // for a connection without one of its own; between messages, outside receive
	scratch   wire.Scratch
	validText []byte // the message that a callback is being given, if that is text
	partial   int    // the memory of messages that are partly received

	framer     framer
	broadcasts broadcastQueue
}

var loopStates = eddy.NewLocal(func(loop *eddy.Loop) *loopState {
	l := new(loopState)
	l.opener.Init(loop, l.reportOpen)
	l.broadcasts.init(loop)
	return l
}, func(l *loopState) { l.broadcasts.deliverAll() })

func (l *loopState) scheduleOpen(c *Conn) {
	l.unopened = append(l.unopened, c)
	l.opener.Feed()
}

func (l *loopState) reportOpen() {
	done := 0
	defer func() {
		l.unopened = slices.Delete(l.unopened, 0, done)
		if len(l.unopened) > 0 {
			l.opener.Feed()
		}
	}()
	for _, c := range l.unopened {
		done++
		c.reportOpen()
	}
}

func (l *loopState) endReceiving() {
	l.validText = nil
	l.scratch.Release()
}
