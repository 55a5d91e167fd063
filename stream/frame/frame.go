package frame

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"example.com/eddy"
	"example.com/eddy/stream"
)

// Why a frame is refused, whether it is read or written.
var (
	ErrTooLong   = errors.New("frame: too long")
	ErrMalformed = errors.New("frame: malformed")
)

// Config holds a framer's settings. The zero value is the right one for most programs. A
// framer's arguments are constants of a protocol, so a bad one panics.
type Config struct {
	// MaxSize is the length of the longest frame, without its prefix or terminator. The default is
	// 16 MiB. A frame that is read must also fit the stream's input: its ReadHigh, or else its MaxInput.
	// [LengthField] and [Split] say how it applies to them.
	MaxSize int

	// AllowUnterminated makes what is left at a connection's end of file a last frame, for [Lines],
	// [Delimited] and [Split]. By default it is [io.ErrUnexpectedEOF], since a peer that was cut off looks
	// the same. From a pipe, a terminal or a file it is always a frame.
	AllowUnterminated bool

	// OnError, if set, runs just before bad input closes a stream, and once for each line that [Skip]
	// drops. It may write an error message to the peer.
	OnError func(s *stream.Stream, err error)

	// Overlong says what [Lines] and [Delimited] do on reading a frame that is too long. The other
	// formats take only the default, [Fail].
	Overlong Overlong
}

// sizeLimit leaves room to add a header or terminator to a frame's size without overflow.
const sizeLimit = math.MaxInt - math.MaxInt/4

// settings are a Config that has been checked.
type settings struct {
	maxSize           int
	onError           func(*stream.Stream, error)
	allowUnterminated bool
	overlong          Overlong
}

func newSettings(call string, config Config, defaultSize int, canSkip bool) settings {
	switch {
	case config.MaxSize < 0:
		misuse(call, "Config.MaxSize must not be negative")
	case config.Overlong > Truncate:
		misuse(call, "unknown Config.Overlong")
	case config.Overlong != Fail && !canSkip:
		misuse(call, "only Lines and Delimited can skip or truncate")
	}
	return settings{min(cmp.Or(config.MaxSize, defaultSize), sizeLimit), config.OnError, config.AllowUnterminated, config.Overlong}
}

// A Framer reads and writes frames of one format.
type Framer struct {
	settings
	format     format
	headerSize int // how many bytes of a frame maxSize does not count
}

// A format is a way to mark where frames end.
type format interface {
	// cut consumes the first frame. If that is incomplete it consumes nothing, and returns the least
	// length that the input must reach. If it fails it consumes nothing either.
	cut(in stream.Input, maxSize int) (frame []byte, need int, err error)

	// find is a shortcut for a good frame that lies whole at the start of p. It returns the frame and
	// where the next begins, or else zero.
	find(p []byte, maxSize int) (frame []byte, next int)

	// write sends frame with its prefix or terminator, or else nothing.
	write(s *stream.Stream, frame []byte) error
}

func newFramer(call string, f format, config Config) *Framer {
	_, canSkip := f.(terminated)
	return &Framer{settings: newSettings(call, config, 16<<20, canSkip), format: f}
}

// Data returns a callback for [stream.Handler.Data] that calls handle with each frame, without its
// prefix or terminator.
//
// The stream's input then begins just after that frame, and handle may consume from it. If it
// replaces the stream's handler, the new one gets the rest: that is how a protocol changes format.
func (f *Framer) Data(handle func(s *stream.Stream, frame []byte)) func(*stream.Stream, stream.Input) {
	if handle == nil {
		misuse("Framer.Data", "the function must not be nil")
	}
	return func(s *stream.Stream, in stream.Input) {
		for handler := s.Handler(); goesOn(s, handler) && f.dropTail(s, in); {
			frame, need, err := f.format.cut(in, f.maxSize)
			if need > 0 {
				var found bool
				frame, found, err = f.cutLast(s, need)
				if err == nil && !found {
					return
				}
			}
			switch {
			case err == nil:
				eddy.MeterAs(s.Loop(), handle)
				handle(s, frame)
				f.deliverFront(s, handler, handle)
			case f.overlong == Fail:
				f.fail(s, err)
				return
			default:
				f.cutOverlong(s, frame, err, handle)
			}
		}
	}
}

// goesOn reports whether handler is to be given more of the input of s.
func goesOn(s *stream.Stream, handler *stream.Handler) bool {
	return !s.Paused() && s.Handler() == handler
}

// deliverFront delivers the frames that lie whole in the first piece of the input, with fewer calls
// for each than cut makes. It runs only after a frame, so no frame is searched by it twice.
func (f *Framer) deliverFront(s *stream.Stream, handler *stream.Handler, handle func(*stream.Stream, []byte)) {
	in := s.Input()
	// A length that differs means that handle has consumed input.
	for p, unread := in.Front(), in.Len(); len(p) > 0 && in.Len() == unread && goesOn(s, handler); {
		frame, next := f.format.find(p, f.maxSize)
		if next == 0 {
			return
		}
		p, unread = p[next:], unread-in.Discard(next)
		eddy.MeterAs(s.Loop(), handle)
		handle(s, frame)
	}
}

// cutLast deals with input that holds no whole frame, and has to reach need bytes for one. At end of
// file it may be the last frame, which is consumed and returned even if it is too long.
func (f *Framer) cutLast(s *stream.Stream, need int) (frame []byte, found bool, err error) {
	if t, ok := f.format.(terminated); ok {
		if rest, ok := f.rest(s); ok {
			if frame = t.trim(rest); len(frame) > f.maxSize {
				err = tooLong(f.maxSize)
			}
			return frame, true, err
		}
	}
	return nil, false, checkRoom(s, need)
}

// rest consumes the input at end of file, if the stream's last frame needs no terminator.
func (c *settings) rest(s *stream.Stream) ([]byte, bool) {
	if in := s.Input(); c.takesRest(s) && in.AtEOF() {
		return in.Next(in.Len()), true
	}
	return nil, false
}

func (c *settings) takesRest(s *stream.Stream) bool { return c.allowUnterminated || s.IsFile() }

// room returns the most input that s is sure to hold, and the setting that says so.
func room(s *stream.Stream) (size int, name string) {
	c := s.Config()
	if c.ReadHigh > 0 {
		return c.ReadHigh, "ReadHigh"
	}
	return c.MaxInput, "MaxInput"
}

// checkRoom refuses to wait for more input than the stream will ever hold.
func checkRoom(s *stream.Stream, need int) error {
	if size, name := room(s); need > size {
		return fmt.Errorf("%w for the stream's %s of %d bytes", ErrTooLong, name, size)
	}
	return nil
}

func (c *settings) fail(s *stream.Stream, err error) {
	defer s.CloseWithError(err) // after a panic too: the next frame's start is lost
	c.report(s, err)
}

func (c *settings) report(s *stream.Stream, err error) {
	if c.onError != nil {
		eddy.MeterAs(s.Loop(), c.onError)
		c.onError(s, err)
	}
}

// Write queues a copy of frame on s, with its prefix or terminator. It must be called on the loop
// of s, and can fail as [stream.Stream.Write] does.
//
// It refuses what the peer would not read back as that one frame: with [ErrTooLong], or with
// [ErrMalformed] if a terminator would be found too soon or a header is incomplete. Nothing is written
// then, and the stream stays open. So text from one peer cannot smuggle a second frame to another.
func (f *Framer) Write(s *stream.Stream, frame []byte) error {
	if len(frame)-f.headerSize > f.maxSize {
		return tooLong(f.maxSize)
	}
	return f.format.write(s, frame)
}

func tooLong(maxSize int) error { return fmt.Errorf("%w: the limit is %d bytes", ErrTooLong, maxSize) }

// maxJoined is the longest frame that is joined with its prefix or terminator, to make one write.
const maxJoined = 256

// writeAll writes two parts. A stream that fails between them has ended, so no frame follows a part of one.
func writeAll(s *stream.Stream, first, second []byte) (err error) {
	if len(first)+len(second) <= maxJoined {
		var joined [maxJoined]byte
		n := copy(joined[:], first)
		n += copy(joined[n:], second)
		_, err = s.Write(joined[:n])
	} else if _, err = s.Write(first); err == nil {
		_, err = s.Write(second)
	}
	return err
}

// misuse reports a programmer's mistake.
func misuse(call, rule string) { panic("frame: " + call + ": " + rule) }
