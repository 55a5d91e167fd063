package frame

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	"example.com/eddy"
	"example.com/eddy/stream"
)

// Split returns a callback for [stream.Handler.Data] that calls handle with each token that split finds,
// as [Framer.Data] does with frames. If split keeps state, each stream needs a callback of its own.
//
// Each time that input arrives, split is shown the unfinished token again from its start. A token of n
// bytes that arrives in k pieces costs O(nk), where with a [Framer] it costs O(n). That is
// why the default of [Config.MaxSize] is [bufio.MaxScanTokenSize] here. It is the most bytes that split
// is shown, so it counts a terminator.
//
// An error from split closes the stream with that error. [bufio.ErrFinalToken] closes it without one,
// unless handle replaces the stream's handler, which then gets the input from advance on. Over 100 tokens
// in a row that consume nothing close it with [io.ErrNoProgress].
//
// It differs from a [bufio.Scanner] at end of file:
//
//   - atEOF is true only for a pipe, a terminal or a file, or with [Config.AllowUnterminated].
//   - Bytes that split leaves close the stream with [io.ErrUnexpectedEOF].
//   - split is never shown empty data, so it cannot add a token after the last byte.
func Split(split bufio.SplitFunc, config Config, handle func(s *stream.Stream, token []byte)) func(*stream.Stream, stream.Input) {
	if split == nil || handle == nil {
		misuse("Split", "the functions must not be nil")
	}
	sp := &splitter{newSettings("Split", config, bufio.MaxScanTokenSize, false), split, handle}
	return func(s *stream.Stream, in stream.Input) {
		sc := scan{splitter: sp, s: s, handler: s.Handler()}
		if goesOn(s, sc.handler) && sp.dropTail(s, in) {
			sc.run(in)
		}
	}
}

type splitter struct {
	settings
	split  bufio.SplitFunc
	handle func(*stream.Stream, []byte)
}

// A scan is one call of a splitter's callback.
type scan struct {
	*splitter
	s       *stream.Stream
	handler *stream.Handler
	inPlace int // how many tokens in a row have consumed nothing
}

const (
	maxInPlace = 100      // as a bufio.Scanner allows at end of file
	leastJoin  = 64 << 10 // a join usually ends within a token, so a short one would soon need another
)

var errInPlace = fmt.Errorf("frame: the split function finds tokens without advancing: %w", io.ErrNoProgress)

func (sc *scan) run(in stream.Input) {
	var front []byte // the start of the input, while that is unread bytes long
	var unread int
	for in.Len() > 0 && goesOn(sc.s, sc.handler) {
		if len(front) == 0 || in.Len() != unread {
			front, unread = in.Front(), in.Len()
		}
		most := min(unread, sc.maxSize)
		shown := min(len(front), most)
		advance, token, err := sc.try(front[:shown], false)
		// Joining all of the input for each token that spans two pieces would copy it again and again.
		for wantsMore(advance, token, err) && shown < most {
			shown += min(max(shown, leastJoin), most-shown)
			front = in.Peek(shown)
			advance, token, err = sc.try(front, false)
		}
		atEOF := wantsMore(advance, token, err) && shown < sc.maxSize && sc.takesRest(sc.s) && in.AtEOF()
		if atEOF {
			advance, token, err = sc.try(front, true)
		}
		if wantsMore(advance, token, err) {
			sc.awaitMore(shown, atEOF)
			return
		}
		front, unread = front[advance:], unread-in.Discard(advance)
		if !sc.deliver(advance, token, err) {
			return
		}
	}
}

// awaitMore deals with input of which split can make nothing, having been shown so many bytes.
func (sc *scan) awaitMore(shown int, atEOF bool) {
	if shown == sc.maxSize {
		sc.fail(sc.s, tooLong(sc.maxSize))
	} else if atEOF {
		sc.s.CloseWithError(io.ErrUnexpectedEOF)
	} else if err := checkRoom(sc.s, shown+1); err != nil {
		sc.fail(sc.s, err)
	}
}

// try calls split. The advance that it returns lies within data.
func (sc *scan) try(data []byte, atEOF bool) (advance int, token []byte, err error) {
	eddy.MeterAs(sc.s.Loop(), sc.split)
	advance, token, err = sc.split(slices.Clip(data), atEOF)
	switch {
	case err != nil: // a bufio.Scanner takes any advance then
	case advance < 0:
		err = bufio.ErrNegativeAdvance
	case advance > len(data):
		err = bufio.ErrAdvanceTooFar
	}
	return min(max(advance, 0), len(data)), slices.Clip(token), err
}

func wantsMore(advance int, token []byte, err error) bool {
	return advance == 0 && token == nil && err == nil
}

// deliver acts on a result of try, and reports whether the scan may go on.
func (sc *scan) deliver(advance int, token []byte, err error) bool {
	if sc.inPlace++; advance > 0 {
		sc.inPlace = 0
	} else if sc.inPlace > maxInPlace && err == nil {
		err = errInPlace
	}
	if err != nil && !errors.Is(err, bufio.ErrFinalToken) {
		sc.fail(sc.s, err)
		return false
	}
	if token != nil {
		eddy.MeterAs(sc.s.Loop(), sc.handle)
		sc.handle(sc.s, token)
	}
	if err != nil && sc.s.Handler() == sc.handler {
		sc.s.Close()
	}
	return err == nil
}
