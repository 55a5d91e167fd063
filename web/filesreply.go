package web

import (
	"io"
	"net/http"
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
	err := w.Start(part.status, part.length)
	if err == nil && Request(w).Method() != http.MethodHead {
		err = f.writePart(w, part.offset, part.length)
	}
	endOrAbort(w, err)
}

func (f *servedFile) writePart(w Writer, offset, length int64) (err error) {
	if f.file == nil {
		_, err = w.Write(f.content.Front()[offset:][:length])
		return err
	}
	var b buffer.Buffer
	defer b.Reset()
	if length <= maxCopiedFile {
		err = readPart(&b, f.file, offset, int(length))
	} else {
		f.ranges.Add(1)
		part := buffer.NewFileRange(f.file, offset, length, f.release)
		defer part.Release()
		err = b.AppendFile(part)
	}
	if err != nil {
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
