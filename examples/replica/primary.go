package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/stream"
	"example.com/eddy/stream/frame"
)

const redialDelay = 250 * time.Millisecond

var clientLines = frame.Lines(buffer.LFOrCRLF, frame.Config{MaxSize: maxEntry})

// A primary writes each entry to its own log first, so a backup's log is always a prefix of that.
type primary struct {
	loop    *eddy.Loop
	log     entryLog
	logf    logFunc
	backups []*backupLink
	waiting []waitingClient
}

type waitingClient struct {
	position int
	reply    *stream.Reply
}

func startPrimary(loop *eddy.Loop, address string, backups []string, log entryLog, logf logFunc) (*stream.Server, error) {
	srv, err := stream.ListenLoop(loop, "tcp", address, stream.ServerConfig{})
	if err != nil {
		return nil, err
	}
	p := &primary{loop: loop, log: log, logf: logf}
	for _, address := range backups {
		b := &backupLink{primary: p, address: address}
		p.backups = append(p.backups, b)
		b.dial()
		loop.Every(heartbeat, b.sendHeartbeat)
	}
	handler := &stream.Handler{Data: clientLines.Data(p.request)}
	srv.Serve(func(s *stream.Stream) { s.SetHandler(handler) })
	return srv, nil
}

func (p *primary) request(s *stream.Stream, line []byte) {
	entry := string(line)
	if idOf(entry) == "" {
		s.WriteString("error: an entry begins with its ID\n")
		return
	}
	position, isRetry := p.log.Find(entry)
	if !isRetry {
		position = len(p.log.Entries())
		if err := p.log.Append(entry); err != nil {
			p.logf("%v", err)
			s.Abort(err)
			return
		}
	}
	p.waiting = append(p.waiting, waitingClient{position, s.Defer()})
	for _, b := range p.backups {
		b.sendEntries()
	}
	p.acknowledge()
}

// acknowledge answers the clients whose entries a majority has, and forgets those that have left.
func (p *primary) acknowledge() {
	lengths := []int{len(p.log.Entries())}
	for _, b := range p.backups {
		lengths = append(lengths, b.stored)
	}
	slices.Sort(lengths)
	committed := lengths[(len(lengths)-1)/2]
	p.waiting = slices.DeleteFunc(p.waiting, func(c waitingClient) bool {
		if c.position >= committed {
			return c.reply.Context().Err() != nil
		}
		fmt.Fprintln(c.reply, c.position)
		_ = c.reply.Close() // fails only if the client has left
		return true
	})
}

// A backupLink is the primary's connection to one backup, which it keeps redialing.
type backupLink struct {
	*primary
	address string
	stream  *stream.Stream // nil between connections
	up      bool           // the backup has answered on this connection
	stored  int            // the length of its log, as last heard
	sent    int
}

func (b *backupLink) dial() {
	s, err := stream.Dial(context.Background(), b.loop, "tcp", b.address, stream.DialConfig{Timeout: silence})
	if err != nil {
		b.logf("backup %s: %v", b.address, err) // the address can never work, or the loop is closing
		return
	}
	b.stream = s
	s.SetTimeouts(stream.Timeouts{Read: silence})
	s.SetHandler(&stream.Handler{
		Data:    peerLines.Data(b.receive),
		Drained: func(*stream.Stream) { b.sendEntries() },
		Timeout: giveUp,
		Closed:  b.closed,
	})
	b.sendHeartbeat()
}

func (b *backupLink) sendHeartbeat() {
	if b.stream != nil {
		b.stream.WriteString("\n")
	}
}

func (b *backupLink) sendEntries() {
	for entries := b.log.Entries(); b.up && b.sent < len(entries) && !b.stream.Full(); b.sent++ {
		fmt.Fprintln(b.stream, b.sent, entries[b.sent])
	}
}

func (b *backupLink) receive(s *stream.Stream, line []byte) {
	stored, err := strconv.Atoi(string(line))
	if err != nil || stored < 0 || stored > len(b.log.Entries()) {
		b.logf("backup %s does not have a prefix of this log: it says %.20q", b.address, line)
		s.Abort(nil)
		return
	}
	b.stored = stored
	if !b.up {
		b.logf("backup %s is up, with %d entries", b.address, stored)
		b.up, b.sent = true, stored
		b.sendEntries()
	}
	b.acknowledge()
}

func (b *backupLink) closed(_ *stream.Stream, err error) {
	if b.up && err != nil {
		b.logf("backup %s is down: %v", b.address, err)
	}
	b.stream, b.up = nil, false
	b.acknowledge()
	b.loop.After(redialDelay, b.dial)
}
