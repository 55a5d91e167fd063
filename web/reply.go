package web

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/stream"
	"example.com/eddy/web/internal/http1"
)

// maxJoined is the longest piece of a body that is copied behind its head or its chunk's size, to make one write.
const maxJoined = 1 << 10

// A replyWriter is how far the reply has come.
type replyWriter struct {
	status    int
	framing   int64 // as in http1.Head.Length
	written   int64
	dropsBody bool // it is a reply to HEAD, or its status has no body

	hasDate, hasType bool // among the program's fields
	continued        bool // 100 Continue has been sent
	wasFull          bool // and onDrained has not run since
	onDrained        func()
	producerStopped  bool          // by Full, for good
	atLoopClose      *eddy.Cleanup // while a reply that runs until end of file is open
}

func addHeader[N, V http1.Text](w Writer, name N, value V, replace bool) error {
	if err := w.check(handling); err != nil {
		return err
	}
	if err := checkField(name, value); err != nil {
		return err
	}
	x := w.x
	if replace {
		x.removeFields(string(name))
	}
	if http1.EqualFold(name, "Connection") && http1.HasToken([]byte(value), "close") {
		x.closes = true
		return nil
	}
	x.hasDate = x.hasDate || http1.EqualFold(name, "Date")
	x.hasType = x.hasType || http1.EqualFold(name, "Content-Type")
	x.fields = http1.AppendField(x.fields, name, value)
	return nil
}

func (x *exchange) removeFields(name string) {
	x.fields = appendLinesExcept(x.fields[:0], x.fields, name)
}

func (sh *shard) statusLine(status int) []byte {
	line := sh.scratch[:0]
	line = append(line, "HTTP/1.1 "...)
	line = append(line, byte('0'+status/100), byte('0'+status/10%10), byte('0'+status%10), ' ')
	return append(append(line, http.StatusText(status)...), "\r\n"...)
}

func (x *exchange) inform(status int, header http.Header) error {
	head := x.conn.shard.statusLine(status)
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			if err := checkField(name, value); err != nil {
				return err
			}
			head = http1.AppendField(head, name, value)
		}
	}
	if x.head.HTTP10 || status == http.StatusContinue && x.continued {
		return nil
	}
	x.continued = x.continued || status == http.StatusContinue
	return x.writeScratch(append(head, "\r\n"...))
}

func hasBody(status int) bool {
	return status != http.StatusNoContent && status != http.StatusNotModified
}

func checkStatus(status int) error {
	if status < 200 || status > 999 {
		return fmt.Errorf("%w status %d", ErrInvalid, status)
	}
	return nil
}

// buildHead decides the framing and whether the connection persists, and returns the head in the scratch
// memory. A negative length is unknown.
func (x *exchange) buildHead(status int, contentType string, length int64) []byte {
	c := x.conn
	x.stage, x.status, x.framing = replying, status, length
	x.dropsBody = !hasBody(status) || x.head.Method == http.MethodHead
	switch {
	case status == http.StatusNoContent, status == http.StatusNotModified && length <= 0, length < 0 && x.head.HTTP10:
		x.framing = http1.UntilEOF
	case length < 0:
		x.framing = http1.Chunked
	}
	// A client that has had no 100 Continue may or may not send its body, so nothing behind that can be trusted.
	x.closes = x.closes || x.framing == http1.UntilEOF && !x.dropsBody || x.head.Continue && !x.continued || c.s.ShuttingDown()

	head := c.shard.statusLine(status)
	if !x.hasDate {
		head = append(head, c.shard.dateLine()...)
	}
	if contentType != "" {
		if x.hasType {
			x.removeFields("Content-Type")
		}
		head = http1.AppendField(head, "Content-Type", contentType)
	}
	head = http1.AppendFraming(append(head, x.fields...), x.framing)
	x.fields = x.fields[:0]
	if x.closes {
		head = append(head, "Connection: close\r\n"...)
	} else if x.head.HTTP10 {
		head = append(head, "Connection: keep-alive\r\n"...)
	}
	return append(head, "\r\n"...)
}

func checkWhole(status int, contentType string, length int) error {
	switch err := checkStatus(status); {
	case err != nil:
		return err
	case contentType != plainText && !http1.IsValue(contentType):
		return checkField("Content-Type", contentType)
	case length > 0 && !hasBody(status):
		return http.ErrBodyNotAllowed
	}
	return nil
}

// buildWholeHead is buildHead for a reply that ends at once.
func (x *exchange) buildWholeHead(status int, contentType string, length int) []byte {
	x.closes = x.closes || x.body.Left() > maxSkipped
	return x.buildHead(status, contentType, int64(length))
}

func send[T http1.Text](x *exchange, status int, contentType string, body T) error {
	if err := checkWhole(status, contentType, len(body)); err != nil {
		return err
	}
	head := x.buildWholeHead(status, contentType, len(body))
	if x.dropsBody {
		body = body[:0]
	}
	x.written = int64(len(body))
	err := writeJoined(x, head, body, "")
	x.end(err)
	return err
}

func (x *exchange) start(status int, length int64) error {
	if err := checkStatus(status); err != nil {
		return err
	}
	head := x.buildHead(status, "", length)
	if x.framing == http1.UntilEOF && !x.dropsBody { // the end of file of a closing loop would look like its end
		x.atLoopClose = new(eddy.Cleanup)
		x.atLoopClose.Init(x.conn.shard.loop, func() { Writer{x, x.serial}.Abort(eddy.ErrClosed) })
		x.atLoopClose.Start()
	}
	return x.writeScratch(head)
}

// admit begins a write of n bytes of the body. It returns what goes before them, in the scratch memory, and what
// goes after. It reports false if they are not to be sent.
func (w Writer) admit(n int) (before []byte, after string, ok bool, err error) {
	x := w.x
	if err = w.check(replying); err == nil && x.stage == handling {
		err = x.start(http.StatusOK, -1)
	}
	switch {
	case err != nil || n == 0:
		return nil, "", false, err
	case !hasBody(x.status):
		return nil, "", false, http.ErrBodyNotAllowed
	case x.dropsBody:
		return nil, "", false, nil
	case x.framing >= 0 && int64(n) > x.framing-x.written:
		return nil, "", false, http.ErrContentLength
	}
	x.written += int64(n)
	if before = x.conn.shard.scratch[:0]; x.framing == http1.Chunked {
		return http1.AppendChunkSize(before, n), "\r\n", true, nil
	}
	return before, "", true, nil
}

func writeBody[T http1.Text](w Writer, p T) (int, error) {
	before, after, ok, err := w.admit(len(p))
	if ok {
		err = writeJoined(w.x, before, p, after)
	}
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (w Writer) writeWhole(b *buffer.Buffer, write func(*stream.Stream, *buffer.Buffer) error) error {
	before, after, ok, err := w.admit(b.Len())
	if !ok {
		return err
	}
	s := w.x.conn.s
	s.Write(before) // a write that fails makes the later ones fail too
	_ = write(s, b)
	_, err = s.WriteString(after)
	return w.x.wrote(err)
}

// writeJoined writes three parts, of which the first is in the scratch memory.
func writeJoined[T http1.Text](x *exchange, before []byte, p T, after string) error {
	if len(p) <= maxJoined {
		return x.writeScratch(append(append(before, p...), after...))
	}
	s := x.conn.s
	if len(before) > 0 {
		_ = x.writeScratch(before) // as in writeWhole
	}
	var err error
	switch p := any(p).(type) {
	case string:
		_, err = s.WriteString(p)
	case []byte:
		_, err = s.Write(p)
	}
	if err == nil && after != "" {
		_, err = s.WriteString(after)
	}
	return x.wrote(err)
}

func (x *exchange) writeScratch(p []byte) error {
	if cap(p) <= 4*keptFields {
		x.conn.shard.scratch = p
	}
	_, err := x.conn.s.Write(p)
	return x.wrote(err)
}

func (x *exchange) wrote(err error) error {
	if err != nil {
		err, x.clientLeft = cmp.Or(x.conn.s.Err(), err), true // the first write to fail may not be this one
		x.end(err)
	}
	x.noteFull()
	return err
}

// noteFull has the connection wait for room, if it has to.
func (x *exchange) noteFull() {
	if !x.wasFull && x.conn.s.Full() {
		x.wasFull = true
		x.conn.schedule()
	}
}

func (x *exchange) finishReply() (err error) {
	switch {
	case x.stage == handling:
		return send(x, http.StatusOK, "", "")
	case x.dropsBody:
	case x.framing == http1.Chunked:
		err = writeJoined(x, append(x.conn.shard.scratch[:0], "0\r\n"...), x.fields, "\r\n")
	case x.written < x.framing:
		x.fail(http.StatusInternalServerError, errShortBody)
		return errShortBody
	}
	err = cmp.Or(err, x.conn.s.Err())
	x.end(err)
	return err
}

// switchTo sends the head that accepts an upgrade or a CONNECT.
func (x *exchange) switchTo(protocol string) error {
	status := http.StatusOK
	if protocol != "" || x.head.Method != http.MethodConnect {
		if !x.head.Upgrade || protocol == "" || !headerOf(&x.head.Fields).HasToken("Upgrade", protocol) {
			return fmt.Errorf("%w upgrade: the request has not asked for %q", ErrInvalid, protocol)
		}
		status = http.StatusSwitchingProtocols
		x.fields = http1.AppendField(append(x.fields, "Connection: Upgrade\r\n"...), "Upgrade", protocol)
	}
	return x.writeSwitch(status)
}

// writeSwitch sends a head after which the connection carries another protocol.
func (x *exchange) writeSwitch(status int) error {
	if x.head.Continue {
		_ = x.inform(http.StatusContinue, nil) // RFC 9110, 7.8
	}
	x.stage, x.status = replying, status
	head := x.conn.shard.statusLine(status)
	if !x.hasDate {
		head = append(head, x.conn.shard.dateLine()...)
	}
	return x.writeScratch(append(append(head, x.fields...), "\r\n"...))
}
