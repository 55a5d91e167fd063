package main

import (
	"errors"
	"fmt"
	"sync"

	"example.com/eddy/buffer"
	"example.com/eddy/stream"
	"example.com/eddy/stream/frame"
)

var lines = frame.Lines(buffer.LFOrCRLF, frame.Config{
	MaxSize:           maxLine,
	AllowUnterminated: true,
	OnError: func(s *stream.Stream, _ error) {
		fmt.Fprintf(s, "* goodbye: a line may hold %d bytes at most\r\n", maxLine)
	},
})

// A room is shared by all loops. Its lock also gives everyone the lines in the same order.
type room struct {
	mu     sync.Mutex
	guests map[*guest]struct{}
	joined int
}

// A guest's methods run on the loop of its stream.
type guest struct {
	room   *room
	name   string
	remote *stream.Remote
}

func newRoom() *room { return &room{guests: map[*guest]struct{}{}} }

func (r *room) accept(s *stream.Stream) {
	g := &guest{room: r, remote: s.Remote()}
	s.SetHandler(&stream.Handler{Data: lines.Data(g.say), Shutdown: sayGoodbye, Closed: g.leave})

	r.mu.Lock()
	defer r.mu.Unlock()
	r.joined++
	g.name = fmt.Sprint("guest", r.joined)
	r.guests[g] = struct{}{}
	fmt.Fprintf(s, "* you are %s, of %d here\r\n", g.name, len(r.guests))
	r.broadcast(g, "* "+g.name+" joined")
}

// broadcast sends one copy of line to everyone but from. The caller holds the lock.
func (r *room) broadcast(from *guest, line string) {
	var message buffer.Buffer
	defer message.Reset()
	message.WriteString(line + "\r\n")
	for g := range r.guests {
		if g != from {
			_ = g.remote.WriteShared(&message) // fails only for a guest who is about to leave
		}
	}
}

func (g *guest) say(s *stream.Stream, line []byte) {
	switch text, ok := plainText(line); {
	case !ok:
		s.WriteString("* not sent: the line is not UTF-8 text, or holds a NUL\r\n")
	case text != "":
		g.room.mu.Lock()
		defer g.room.mu.Unlock()
		g.room.broadcast(g, g.name+": "+text)
	}
}

func sayGoodbye(s *stream.Stream) {
	s.WriteString("* goodbye: the server is shutting down\r\n")
	s.Close()
}

func (g *guest) leave(_ *stream.Stream, err error) {
	reason := " left"
	if errors.Is(err, stream.ErrOutputLimit) || errors.Is(err, stream.ErrMemoryLimit) {
		reason = " fell too far behind, and was dropped"
	}
	g.room.mu.Lock()
	defer g.room.mu.Unlock()
	delete(g.room.guests, g)
	g.room.broadcast(g, "* "+g.name+reason)
}
