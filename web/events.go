package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"example.com/eddy"
)

// ErrBacklog is for an event that a client is too far behind to be given.
var ErrBacklog = errors.New("web: the client's backlog of events is over the limit")

// An Event is one message of an event stream. Its texts must be UTF-8, and Name and ID must have no CR, LF or NUL.
type Event struct {
	Name string // if empty, the client calls it "message"
	ID   string // a client that reconnects sends the last one that was not empty, in the field Last-Event-ID
	Data string // each CR, LF or CRLF reaches the client as LF
}

// EventsConfig holds the settings of an event stream. The zero value is the right one for most programs.
type EventsConfig struct {
	// KeepAlive is the silence after which a comment is sent, so that proxies keep the connection and a client
	// that has vanished is noticed. The default is 15 s.
	KeepAlive time.Duration

	// MaxBacklog is how much output may be waiting when an event is sent. Past it the reply is aborted with
	// [ErrBacklog], or with SkipOnBacklog only that event is dropped. The default is 4 MiB.
	MaxBacklog    int
	SkipOnBacklog bool

	// Retry, if set, tells the client how long to wait before it reconnects.
	Retry time.Duration

	// OnShutdown runs when the server begins to shut down. The default is [Events.End].
	OnShutdown func(*Events)
}

// Events is a reply that is a stream of server-sent events. It belongs to the request's loop.
//
// It ends when the client leaves, and [Request.OnEnd] is told of that as of any other end. A producer with many
// events at hand should stop at [Writer.Full] and go on at [Writer.OnDrained].
type Events struct {
	w       Writer
	config  EventsConfig
	silence eddy.Timer
	scratch *[]byte
}

// keptEvent is the most memory for building an event that a loop keeps for the next.
const keptEvent = 64 << 10

var eventScratch = eddy.NewLocal(func(*eddy.Loop) *[]byte { return new([]byte) }, nil)

// StartEvents sends the head of an event stream, with any fields that were added to w. A reply to HEAD ends there.
func StartEvents(w Writer, r Request, config EventsConfig) (*Events, error) {
	if config.MaxBacklog < 0 || min(config.KeepAlive, config.Retry) < 0 {
		return nil, errors.New("web: the fields of EventsConfig must not be negative")
	}
	config.KeepAlive = cmp.Or(config.KeepAlive, 15*time.Second)
	config.MaxBacklog = cmp.Or(config.MaxBacklog, 4<<20)
	if config.OnShutdown == nil {
		config.OnShutdown = (*Events).End
	}
	err := cmp.Or(w.SetHeader("Content-Type", "text/event-stream"), w.AddHeader("Cache-Control", "no-cache"), w.Start(http.StatusOK, -1))
	if err != nil {
		return nil, err
	}
	e := &Events{w: w, config: config, scratch: eventScratch.Get(r.Loop())}
	e.silence.Init(r.Loop(), e.keepAlive)
	e.restartSilence()
	r.OnEnd(func(Outcome) { e.silence.Stop() })
	r.OnLeave(e.End)
	r.OnShutdown(func() { config.OnShutdown(e) })
	if config.Retry > 0 {
		w.WriteString("retry: " + strconv.FormatInt(config.Retry.Milliseconds(), 10) + "\n\n")
	}
	if r.Method() == http.MethodHead {
		e.End()
	}
	return e, nil
}

// Send sends all of an event or none of it, and never blocks. It fails with [ErrInvalid], [ErrBacklog], [ErrEnded]
// or the connection's error.
func (e *Events) Send(event Event) error {
	if err := event.check(); err != nil {
		return err
	}
	if e.w.Buffered() > e.config.MaxBacklog {
		if !e.config.SkipOnBacklog {
			e.w.Abort(ErrBacklog)
		}
		return ErrBacklog
	}
	text := event.appendTo((*e.scratch)[:0])
	if cap(text) <= keptEvent {
		*e.scratch = text
	}
	_, err := e.w.Write(text)
	if err == nil {
		e.restartSilence()
	}
	return err
}

// End ends the reply, if it has not ended. A browser then reconnects.
func (e *Events) End() { e.w.End() }

func (e *Events) restartSilence() {
	e.silence.ResetAt(e.silence.Loop().Now().Add(e.config.KeepAlive))
}

func (e *Events) keepAlive() {
	if e.w.Buffered() == 0 {
		e.w.WriteString(":\n\n")
	}
	e.restartSilence()
}

func (event Event) check() error {
	switch {
	case strings.ContainsAny(event.Name, "\r\n\x00") || strings.ContainsAny(event.ID, "\r\n\x00"):
		return fmt.Errorf("%w event: its name or ID has a CR, an LF or a NUL", ErrInvalid)
	case !utf8.ValidString(event.Name) || !utf8.ValidString(event.ID) || !utf8.ValidString(event.Data):
		return fmt.Errorf("%w event: it is not UTF-8", ErrInvalid)
	}
	return nil
}

// appendTo adds a data line even for empty data, since a client drops an event that has none.
func (event Event) appendTo(dst []byte) []byte {
	if event.Name != "" {
		dst = appendEventLine(dst, "event: ", event.Name)
	}
	if event.ID != "" {
		dst = appendEventLine(dst, "id: ", event.ID)
	}
	data := event.Data
	if strings.IndexByte(data, '\r') >= 0 {
		data = lineEndsToLF.Replace(data)
	}
	for line := range strings.SplitSeq(data, "\n") {
		dst = appendEventLine(dst, "data: ", line)
	}
	return append(dst, '\n')
}

var lineEndsToLF = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func appendEventLine(dst []byte, label, text string) []byte {
	return append(append(append(dst, label...), text...), '\n')
}
