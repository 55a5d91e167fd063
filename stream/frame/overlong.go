package frame

import (
	"example.com/eddy"
	"example.com/eddy/stream"
)

// Overlong is what becomes of a line, or a delimited record, that is too long to be read.
//
// [Skip] and [Truncate] act as soon as it is known to be too long, and then drop the rest as it arrives,
// so a line without an end takes no more memory. If the stream's handler is replaced meanwhile, a
// callback from this package goes on dropping it, and any other is given it.
//
// Both also apply to a line that the stream's ReadHigh or MaxInput cannot hold with its terminator.
type Overlong uint8

// The ways to deal with an overlong line.
const (
	Fail     Overlong = iota // close the stream with [ErrTooLong]
	Skip                     // drop the line, and tell [Config.OnError]
	Truncate                 // deliver as many bytes as the limit allows, even if that splits a character
)

// Truncated reports, to the function that has been given a frame from s, whether [Truncate] cut it short.
func Truncated(s *stream.Stream) bool { return tailOf(s) != nil }

// A tail is the part of an overlong line that has yet to be dropped. It is a value of the stream.
type tail struct {
	stream     *stream.Stream // which tells it from that of another layer
	terminator delimiter      // nil once it has been dropped
}

func tailOf(s *stream.Stream) *tail {
	if t := stream.Value[tail](s); t != nil && t.stream == s && t.terminator != nil {
		return t
	}
	return nil
}

// cutOverlong skips or truncates the first line, which err has refused. If cutLast has consumed that
// already, it is last.
func (f *Framer) cutOverlong(s *stream.Stream, last []byte, err error, handle func(*stream.Stream, []byte)) {
	shortest, longest := f.format.(terminated).terminators()
	held, _ := room(s)
	size := max(min(f.maxSize, held-len(longest)), 0)
	head := last
	if head == nil {
		head = s.Input().Next(size)
	}
	stream.SetValue(s, &tail{s, shortest})
	if f.overlong == Skip {
		f.report(s, err)
		return
	}
	eddy.MeterAs(s.Loop(), handle)
	handle(s, head[:size:size])
}

// dropTail drops what has come of the tail of s, if it has one, and reports whether a frame has begun.
func (c *settings) dropTail(s *stream.Stream, in stream.Input) bool {
	t := tailOf(s)
	if t == nil {
		return in.Len() > 0
	}
	if i := in.Index(t.terminator, 0); i >= 0 {
		in.Discard(i + len(t.terminator))
		t.terminator = nil
		return in.Len() > 0
	}
	if _, ok := c.rest(s); !ok {
		// What is kept may begin the terminator. It also lets the stream see that end of file cut a line short.
		in.Discard(max(in.Len()-max(len(t.terminator)-1, 1), 0))
		if err := checkRoom(s, in.Len()+1); err != nil {
			c.fail(s, err)
		}
	}
	return false
}
