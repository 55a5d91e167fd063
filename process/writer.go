package process

import (
	"cmp"
	"io"
	"os"
	"reflect"

	"example.com/eddy/buffer"
	"example.com/eddy/stream"
)

// isCopied reports whether a standard file of a Cmd is a reader or writer that the child cannot inherit.
func isCopied(file any) bool {
	_, isFile := file.(*os.File)
	return file != nil && !isFile
}

// sameWriter is == for writers, of which some would make that panic.
func sameWriter(a, b io.Writer) bool { return reflect.ValueOf(a).Comparable() && a == b }

// copyTo returns a handler that passes output to w off the loop, and takes no more until w has returned.
// Package exec could do the copying, but its WaitDelay drops what a slow writer has left in the pipe.
func (p *Process) copyTo(w io.Writer) *stream.Handler {
	return &stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
		var piece buffer.Buffer
		in.MoveTo(&piece, in.Len())
		s.Pause(stream.Reading)
		var err error
		p.offLoop(func() {
			_, err = piece.WriteTo(w)
			piece.Reset()
		}, func() {
			if err == nil {
				s.Resume(stream.Reading)
				return
			}
			p.outputErr = cmp.Or(p.outputErr, err) // the stream may have closed at end of file
			s.Abort(err)
		})
	}}
}
