package web

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"example.com/eddy/stream/netconn"
	"example.com/eddy/web/internal/http1"
)

const (
	// maxHeld is how much of a body waits for more, as in package net/http. A reply that ends within it gets a
	// Content-Length.
	maxHeld = 2048

	sniffLength = 512 // all that [http.DetectContentType] looks at
)

var copyBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// A mountWriter is the [http.ResponseWriter] of a mounted handler, and belongs to its goroutine.
type mountWriter struct {
	remote *Remote
	req    *http.Request
	body   *mountBody // nil if the request has none
	ctx    mountContext
	cancel context.CancelCauseFunc

	header  http.Header
	head    mountHead // its status is zero until WriteHeader; the loop's once it is posted
	posted  bool      // the head
	length  int64     // as declared, or -1
	written int64
	held    []byte
	err     error // why it takes no more
}

func (m *mountWriter) Header() http.Header {
	if m.header == nil {
		m.header = make(http.Header)
	}
	return m.header
}

func (m *mountWriter) WriteHeader(status int) {
	switch {
	case m.err != nil || m.head.status != 0:
	case status < 100 || status > 999:
		misuse("WriteHeader", fmt.Sprintf("the status must have three digits, not be %d", status))
	case status < 200 && status != http.StatusSwitchingProtocols:
		fields := make(http.Header)
		for _, f := range sendableFields(m.header) {
			fields[f.name] = append(fields[f.name], f.value)
		}
		_ = m.call(func(w Writer) error {
			defer m.remote.updateRoom(0)
			return w.Inform(status, fields)
		})
	default:
		m.head = newMountHead(status, m.header)
		m.length = m.head.length
	}
}

func (m *mountWriter) Write(p []byte) (int, error)          { return mountWrite(m, p) }
func (m *mountWriter) WriteString(text string) (int, error) { return mountWrite(m, text) }

func mountWrite[T http1.Text](m *mountWriter, p T) (int, error) {
	if err := m.admit(int64(len(p))); err != nil {
		return 0, err
	}
	if len(m.held)+len(p) <= maxHeld {
		m.held = append(m.held, p...)
		return len(p), nil
	}
	first := 0
	if !m.posted && m.head.sniffs {
		first = max(sniffLength-len(m.held), 0)
		m.held = append(m.held, p[:first]...)
	}
	if err := m.FlushError(); err != nil {
		return 0, err
	}
	n, err := m.remote.Write([]byte(p[first:]))
	return first + n, m.failIf(err)
}

// admit begins a write of n bytes of the body.
func (m *mountWriter) admit(n int64) error {
	m.WriteHeader(http.StatusOK)
	switch {
	case m.err != nil || n == 0:
		return m.err
	case !m.head.hasBody():
		return http.ErrBodyNotAllowed
	case m.length >= 0 && n > m.length-m.written:
		return http.ErrContentLength
	}
	m.written += n
	return nil
}

// failIf ends the reply after a write that has failed, as at its deadline.
func (m *mountWriter) failIf(err error) error {
	if err != nil && m.err == nil {
		m.err = err
		m.cancel(err)
		m.abort(err)
	}
	return err
}

func (m *mountWriter) Flush() { _ = m.FlushError() }

func (m *mountWriter) FlushError() error {
	m.WriteHeader(http.StatusOK)
	if m.err != nil {
		return m.err
	}
	err := m.await(m.remote.hasRoom)
	if err == nil && !m.posted {
		m.posted = true
		m.head.sniff(m.held)
		err = m.remote.post(func() {
			if err := m.head.start(m.remote.w); err != nil {
				m.remote.w.Abort(err)
			}
		})
	}
	if err == nil && len(m.held) > 0 {
		_, err = m.remote.Write(m.held)
		m.held = m.held[:0]
	}
	return m.failIf(err)
}

// await is [Remote.await], with the lock taken.
func (m *mountWriter) await(ready func() bool) error {
	m.remote.mu.Lock()
	defer m.remote.mu.Unlock()
	return m.remote.await(ready)
}

// call runs fn on the loop once there is room, and waits for it.
func (m *mountWriter) call(fn func(Writer) error) error {
	result := make(chan error, 1)
	err := m.await(m.remote.hasRoom)
	if err == nil {
		err = m.remote.post(func() { result <- fn(m.remote.w) })
	}
	if m.failIf(err) != nil {
		return err
	}
	return <-result
}

// finish follows the handler's return. A short reply takes just this one trip to the loop.
func (m *mountWriter) finish() {
	m.WriteHeader(http.StatusOK)
	if m.err != nil || m.failIf(m.await(func() bool { return len(m.held) == 0 || m.remote.hasRoom() })) != nil {
		return
	}
	if !m.posted {
		m.head.sniff(m.held)
		// A handler that writes nothing for HEAD has not told the length.
		if m.length < 0 && !m.head.chunked && (len(m.held) > 0 || m.req.Method != http.MethodHead) {
			m.head.length = int64(len(m.held))
		}
	}
	trailers := m.head.trailersIn(m.header)
	m.err = ErrEnded
	_ = m.remote.finish(func() {
		w := m.remote.w
		var err error
		if !m.posted {
			if !w.Started() && w.x.body.Left() > maxSkipped {
				w.x.closes = true // so that the head says so
			}
			err = m.head.start(w)
		}
		if err == nil {
			_, err = w.Write(m.held)
		}
		for _, f := range trailers {
			_ = w.AddTrailer(f.name, f.value) // as in package net/http, a reply without chunks drops them
		}
		endOrAbort(w, err)
	})
}

// ReadFrom sends a long part of a file as ranges, which is how [http.FileServer] gets sendfile.
func (m *mountWriter) ReadFrom(src io.Reader) (int64, error) {
	if part, ok := src.(*io.LimitedReader); ok && part.N > maxInFlight && m.length >= 0 && m.req.TLS == nil {
		if file, offset, ok := fileWith(part); ok {
			return m.sendFile(part, file, offset)
		}
	}
	scratch, _ := copyBuffers.Get().(*[32 << 10]byte)
	defer copyBuffers.Put(scratch)
	return io.CopyBuffer(struct{ io.Writer }{m}, src, scratch[:])
}

// fileWith returns the regular file that holds all of part, if there is one.
func fileWith(part *io.LimitedReader) (file *os.File, offset int64, ok bool) {
	if file, ok = part.R.(*os.File); !ok {
		return nil, 0, false
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, 0, false
	}
	offset, err = file.Seek(0, io.SeekCurrent)
	return file, offset, err == nil && part.N <= info.Size()-offset
}

func (m *mountWriter) sendFile(part *io.LimitedReader, file *os.File, offset int64) (sent int64, err error) {
	if err := cmp.Or(m.FlushError(), m.admit(part.N)); err != nil {
		return 0, err
	}
	for part.N > 0 {
		n := min(part.N, maxFileRange)
		if err := m.sendRange(file, offset+sent, n); err != nil {
			return sent, err
		}
		sent, part.N = sent+n, part.N-n
	}
	_, err = file.Seek(sent, io.SeekCurrent)
	return sent, err
}

// sendRange waits until the range has been sent, since the handler may then close or change its file.
func (m *mountWriter) sendRange(file *os.File, offset, n int64) error {
	r, released := m.remote, false
	err := m.call(func(w Writer) error {
		return writeFileRange(w, file, offset, n, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			released = true
			r.room.Broadcast()
		})
	})
	if err == nil {
		err = m.await(func() bool { return released })
	}
	if err == nil { // a connection that fails releases the range too
		err = m.call(func(w Writer) error {
			if err := w.check(replying); err != nil {
				return err
			}
			return w.x.conn.s.Err()
		})
	}
	return m.failIf(err)
}

func (m *mountWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if m.err != nil {
		return nil, nil, m.err
	}
	var conn *netconn.Conn
	err := m.call(func(w Writer) error {
		if m.head.status != 0 && !m.posted {
			m.head.hijacked = true
			if err := m.head.start(w); err != nil {
				return err
			}
		}
		if len(m.held) > 0 {
			_, _ = w.Write(m.held) // if this fails for the stream, so does what follows
		}
		s, err := w.Hijack()
		if err != nil {
			return err
		}
		w.x.cancel = nil // the context lasts until the handler returns
		conn, err = netconn.New(s)
		return err
	})
	if m.failIf(err) != nil {
		return nil, nil, err
	}
	m.err = http.ErrHijacked
	return conn, bufio.NewReadWriter(m.hijackedInput(conn), bufio.NewWriter(conn)), nil
}

// hijackedInput returns a reader in which what the handler has not read of the body is buffered.
func (m *mountWriter) hijackedInput(conn net.Conn) *bufio.Reader {
	if m.body == nil {
		return bufio.NewReader(conn)
	}
	unread := m.body.takeAll()
	in := bufio.NewReaderSize(io.MultiReader(bytes.NewReader(unread), conn), len(unread)+4096)
	_, _ = in.Peek(len(unread))
	return in
}

func (m *mountWriter) SetReadDeadline(t time.Time) error {
	if m.body != nil {
		m.body.arrived.setDeadline(t)
	}
	return nil
}

func (m *mountWriter) SetWriteDeadline(t time.Time) error {
	m.remote.room.setDeadline(t)
	return nil
}

func (*mountWriter) EnableFullDuplex() error { return nil }

// CloseNotify is deprecated, but some frameworks take it for granted.
func (m *mountWriter) CloseNotify() <-chan bool {
	left := make(chan bool, 1)
	context.AfterFunc(&m.ctx, func() {
		if !errors.Is(context.Cause(&m.ctx), ErrEnded) {
			left <- true
		}
	})
	return left
}
