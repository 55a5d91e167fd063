package web

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"sync"

	"example.com/eddy/internal/env"
	"example.com/eddy/web/internal/http1"
)

// maxCompressed is about how much of a body a decoder is given at once.
const maxCompressed = 64 << 10

// A gzipDecoder runs a gzip.Reader on a goroutine, because that cannot resume once its input has run dry. The
// goroutine and the loop take turns: the fields below resume are the goroutine's while busy is set.
type gzipDecoder struct {
	busy    bool
	started bool
	env     *env.Env
	notify  func()    // from the goroutine, to end its turn
	resume  chan bool // true begins the goroutine's turn, and false ends the goroutine

	in      []byte
	taken   int    // of in
	lastIn  bool   // no input follows
	starved bool   // it cannot go on without input
	stopped bool   // it was told to end
	out     []byte // decoded, and valid until the goroutine's next turn
	err     error  // io.EOF at the end
}

// A gzipState is the memory of a decoder, which is too large to allocate for each response.
type gzipState struct {
	reader gzip.Reader
	out    [32 << 10]byte
}

var gzipStates = sync.Pool{New: func() any { return new(gzipState) }}

func (x *call) chooseDecoder() {
	if !x.asksForGzip() || x.body.Done() {
		return
	}
	at := x.head.Find("Content-Encoding", 0)
	if at < 0 || x.head.Find("Content-Encoding", at+1) >= 0 {
		return
	}
	if _, coding := x.head.At(at); !http1.EqualFold(coding, "gzip") && !http1.EqualFold(coding, "x-gzip") {
		return
	}
	x.head.Remove("Content-Encoding")
	x.head.Remove("Content-Length")
	d := &gzipDecoder{env: env.Of(x.set.loop), resume: make(chan bool, 2), starved: true} // a stop may follow a turn at once
	handle, remote := x.handle(), x.set.loop.Remote()
	turnEnded := func() {
		if d.busy = false; !handle.Ended() {
			x.advance(false)
		}
	}
	d.notify = func() { _ = remote.Deliver(turnEnded) } // a loop that is closed stops the decoder
	x.decoder = d
}

// decodeBody is readBody for a body that has a decoder.
func (x *call) decodeBody() bool {
	switch d := x.decoder; {
	case d.busy:
		return false
	case len(d.out) > 0:
		piece := d.out
		d.out = nil
		x.deliver(piece)
	case errors.Is(d.err, io.EOF):
		x.finish()
	case d.err != nil:
		x.fail(fmt.Errorf("web: decoding the body: %w", d.err))
	case d.starved:
		return x.feedDecoder()
	default:
		x.runDecoder()
	}
	return true
}

func (x *call) feedDecoder() bool {
	d := x.decoder
	d.in, d.taken = d.in[:0], 0
	for !x.body.Done() && len(d.in) < maxCompressed {
		if len(d.in) > 0 && x.conn.s.Input().Len() == 0 {
			break
		}
		piece, moved, err := x.nextPiece()
		if err != nil {
			x.fail(err)
		}
		if err != nil || !moved {
			return false
		}
		d.in = append(d.in, piece...)
	}
	d.lastIn, d.starved = x.body.Done(), false
	return true
}

func (x *call) runDecoder() {
	d := x.decoder
	if d.busy = true; d.started {
		d.resume <- true
		return
	}
	d.started = true
	d.env.Go(d.run)
}

func (d *gzipDecoder) stop() { d.resume <- false }

func (d *gzipDecoder) run() {
	state := gzipStates.Get().(*gzipState)
	defer gzipStates.Put(state) // after stop, when the loop no longer looks at out
	err := state.reader.Reset(d)
	for n := 0; !d.stopped; d.yield() {
		if err == nil {
			n, err = state.reader.Read(state.out[:])
		}
		if d.stopped {
			return
		}
		d.out, d.err = state.out[:n:n], err
	}
}

func (d *gzipDecoder) yield() {
	d.notify()
	d.env.Await(func() bool { return len(d.resume) > 0 })
	d.stopped = !<-d.resume
}

// fill waits until there is input, on the goroutine.
func (d *gzipDecoder) fill() error {
	for d.taken == len(d.in) {
		if d.lastIn || d.stopped {
			return io.EOF
		}
		d.starved = true
		d.yield()
	}
	return nil
}

func (d *gzipDecoder) Read(p []byte) (int, error) {
	err := d.fill()
	n := copy(p, d.in[d.taken:])
	d.taken += n
	return n, err
}

// ReadByte spares the gzip.Reader a buffer of its own.
func (d *gzipDecoder) ReadByte() (byte, error) {
	if d.taken == len(d.in) {
		if err := d.fill(); err != nil {
			return 0, err
		}
	}
	d.taken++
	return d.in[d.taken-1], nil
}
