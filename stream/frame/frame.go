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
	MaxSize int

	// AllowUnterminated makes what is left at a connection's end of file a last frame, for [Lines] and
	// [Delimited]. By default it is [io.ErrUnexpectedEOF], since a peer that was cut off looks the same.
	// From a pipe, a terminal or a file it is always a frame.
	AllowUnterminated bool

	// OnError, if set, runs just before bad input closes a stream. It may write an error message to the peer.
	OnError func(s *stream.Stream, err error)
}

// A Framer reads and writes frames of one format.
type Framer struct {
	format            format
	maxSize           int
	onError           func(*stream.Stream, error)
	allowUnterminated bool
}

// A format is a way to mark where frames end.
type format interface {
	// cut consumes the first frame. If that is incomplete it consumes nothing, and returns the least
	// length that the input must reach.
	cut(in stream.Input, maxSize int) (frame []byte, need int, err error)

	// write sends frame with its prefix or terminator, or else nothing.
	write(s *stream.Stream, frame []byte) error
}

// sizeLimit leaves room to add a prefix or terminator to a frame's size without overflow.
const sizeLimit = math.MaxInt - math.MaxInt/4

func newFramer(call string, f format, config Config) *Framer {
	if config.MaxSize < 0 {
		misuse(call, "Config.MaxSize must not be negative")
	}
	return &Framer{f, min(cmp.Or(config.MaxSize, 16<<20), sizeLimit), config.OnError, config.AllowUnterminated}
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
		for handler := s.Handler(); in.Len() > 0 && !s.Paused() && s.Handler() == handler; {
			frame, need, err := f.format.cut(in, f.maxSize)
			if need > 0 {
				var found bool
				frame, found, err = f.cutLast(s, in, need)
				if err == nil && !found {
					return
				}
			}
			if err != nil {
				f.fail(s, err)
				return
			}
			eddy.Attribute(s.Loop(), handle)
			handle(s, frame)
		}
	}
}

// cutLast deals with input that holds no whole frame, and has to reach need bytes for one. At end of
// file it may be the last frame.
func (f *Framer) cutLast(s *stream.Stream, in stream.Input, need int) (frame []byte, found bool, err error) {
	if t, ok := f.format.(terminated); ok && (f.allowUnterminated || s.IsFile()) {
		if rest, ok := in.Rest(); ok {
			frame = t.trim(rest)
			if len(frame) > f.maxSize {
				return nil, false, tooLong(f.maxSize)
			}
			return frame, true, nil
		}
	}
	return nil, false, checkRoom(s, need)
}

// checkRoom refuses to wait for more input than the stream will ever hold.
func checkRoom(s *stream.Stream, need int) error {
	switch c := s.Config(); {
	case c.ReadHigh > 0 && need > c.ReadHigh:
		return fmt.Errorf("%w for the stream's ReadHigh of %d bytes", ErrTooLong, c.ReadHigh)
	case c.ReadHigh == 0 && need > c.MaxInput:
		return fmt.Errorf("%w for the stream's MaxInput of %d bytes", ErrTooLong, c.MaxInput)
	}
	return nil
}

func (f *Framer) fail(s *stream.Stream, err error) {
	defer s.CloseWithError(err) // after a panic too: the next frame's start is lost
	if f.onError != nil {
		eddy.Attribute(s.Loop(), f.onError)
		f.onError(s, err)
	}
}

// Write queues a copy of frame on s, with its prefix or terminator. It must be called on the loop
// of s, and can fail as [stream.Stream.Write] does.
//
// It refuses what the peer would not read back as that one frame: with [ErrTooLong], or with
// [ErrMalformed] if a terminator would be found too soon. Nothing is written then, and the stream
// stays open. So text from one peer cannot smuggle a second frame to another.
func (f *Framer) Write(s *stream.Stream, frame []byte) error {
	if len(frame) > f.maxSize {
		return tooLong(f.maxSize)
	}
	return f.format.write(s, frame)
}

func tooLong(maxSize int) error { return fmt.Errorf("%w: the limit is %d bytes", ErrTooLong, maxSize) }

// writeBoth writes a and then b. A stream that fails between them has ended, so no frame follows a
// part of one.
func writeBoth(s *stream.Stream, a, b []byte) error {
	_, err := s.Write(a)
	if err == nil {
		_, err = s.Write(b)
	}
	return err
}

// misuse reports a programmer's mistake.
func misuse(call, rule string) { panic("frame: " + call + ": " + rule) }
