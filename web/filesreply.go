package web

import (
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"example.com/eddy/buffer"
)

// A filePart is the status that a request for a file gets, and the bytes that go with it.
type filePart struct {
	status         int
	offset, length int64
	contentRange   string
}

var conditionFields = [...]string{"Range", "If-Range", "If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since"}

// choosePart applies a request's preconditions and range.
func (f *servedFile) choosePart(fields Header) filePart {
	var conditions http.Header
	for _, name := range conditionFields {
		if values := fields.Values(name); values != nil {
			if conditions == nil {
				conditions = make(http.Header)
			}
			conditions.Set(name, strings.Join(values, ",")) // ServeContent reads only a field's first line
		}
	}
	if conditions == nil {
		return filePart{status: http.StatusOK, length: f.size}
	}
	if ranges := conditions.Get("Range"); !strings.HasPrefix(ranges, "bytes=") || strings.Contains(ranges, ",") || f.size == 0 {
		conditions.Del("Range")
	}

	// For HEAD, ServeContent seeks to the range and reads nothing.
	head := headRecorder{header: http.Header{"Etag": {f.etag}, "Content-Type": nil}}
	content := io.NewSectionReader(nil, 0, f.size)
	http.ServeContent(&head, &http.Request{Method: http.MethodHead, Header: conditions}, "", f.modified, content)
	part := filePart{status: head.status, contentRange: head.header.Get("Content-Range")}
	part.offset, _ = content.Seek(0, io.SeekCurrent)
	part.length, _ = strconv.ParseInt(head.header.Get("Content-Length"), 10, 64)
	if part.status == http.StatusPartialContent && part.length == 0 { // it accepts a suffix of no bytes
		part.status, part.contentRange = http.StatusRequestedRangeNotSatisfiable, "bytes */"+strconv.FormatInt(f.size, 10)
	}
	return part
}

type headRecorder struct {
	header http.Header
	status int
}

func (h *headRecorder) Header() http.Header       { return h.header }
func (h *headRecorder) WriteHeader(status int)    { h.status = status }
func (*headRecorder) Write(p []byte) (int, error) { return len(p), nil }

func (f *servedFile) reply(w Writer) {
	part := f.choosePart(Request(w).Header())
	if part.contentRange != "" {
		_ = w.SetHeader("Content-Range", part.contentRange)
	}
	if part.status >= http.StatusBadRequest {
		sendStatus(w, part.status)
		return
	}
	_ = w.SetHeader("ETag", f.etag)
	if part.status == http.StatusNotModified {
		_ = w.Send(part.status, "", nil)
		return
	}
	_ = w.AddHeader("Last-Modified", f.lastModified)
	_ = w.AddHeader("Accept-Ranges", "bytes")
	if !w.x.hasType {
		_ = w.AddHeader("Content-Type", f.contentType)
	}
	switch err := w.Start(part.status, part.length); {
	case err != nil || Request(w).Method() == http.MethodHead:
		endOrAbort(w, err)
	case part.length <= maxCopiedFile:
		endOrAbort(w, f.copyPart(w, part))
	default:
		f.sendRanges(w, part)
	}
}

func (f *servedFile) copyPart(w Writer, part filePart) error {
	if f.file == nil {
		_, err := w.Write(f.content.Front()[part.offset:][:part.length])
		return err
	}
	var b buffer.Buffer
	defer b.Reset()
	if err := readPart(&b, f.file, part.offset, int(part.length)); err != nil {
		return err
	}
	return w.WriteBuffer(&b)
}

// sendRanges queues one range after another as the reply has room, and ends it.
func (f *servedFile) sendRanges(w Writer, part filePart) {
	f.holds.Add(1)
	Request(w).OnEnd(func(Outcome) { f.release() })
	send := func() {
		for !w.Full() {
			n := min(part.length, maxFileRange)
			f.holds.Add(1)
			err := writeFileRange(w, f.file, part.offset, n, f.release)
			part.offset, part.length = part.offset+n, part.length-n
			if err != nil || part.length == 0 {
				endOrAbort(w, err)
			}
		}
	}
	w.OnDrained(send)
	send()
}

// writeFileRange has release called once file is no longer needed, even if it fails.
func writeFileRange(w Writer, file *os.File, offset, length int64, release func()) error {
	fileRange := buffer.NewFileRange(file, offset, length, release)
	defer fileRange.Release()
	var b buffer.Buffer
	defer b.Reset()
	if err := b.AppendFile(fileRange); err != nil {
		return err
	}
	return w.WriteBuffer(&b)
}

// endOrAbort finishes a reply, given the result of writing it.
func endOrAbort(w Writer, err error) {
	if err != nil {
		w.Abort(err)
	} else {
		_ = w.End() // whose failure ends the request too
	}
}
