package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
)

const (
	// maxCopiedFile is the most that is read and sent in one write with its head, which costs less than a
	// second call. It also keeps a client that pipelines and never reads from holding a descriptor for each
	// of thousands of tiny replies.
	maxCopiedFile = 16 << 10

	// maxFileRange is the most that is queued at once, since the length of a stream's output must fit an int.
	maxFileRange = 32 << 20

	// filesPerJob weighs the cost of a job against how many files one slow open holds up.
	filesPerJob = 16
)

var errUnreadable = errors.New("web: reading a file")

// A fileOpener gathers the requests of one iteration of a loop, and opens their files on a pool. Those for
// the same file share one open. None joins an open that has begun, so none sees a file as it was before
// the request.
type fileOpener struct {
	loop *eddy.Loop
	root *os.Root
	pool *eddy.Pool

	files     []*servedFile
	byName    map[fileName]*servedFile
	submitter eddy.Timer
}

// A servedFile is one open of a file.
type servedFile struct {
	name    fileName
	waiting []Writer // belongs to the loop

	// The job sets these.
	err                             error
	size                            int64
	modified                        time.Time
	etag, lastModified, contentType string
	content                         buffer.Buffer // of a short file
	file                            *os.File      // of a long one
	holds                           atomic.Int32  // on file by replies and queued ranges; the job has one more, so it is closed at -1
}

func newFileOpener(loop *eddy.Loop, root *os.Root, pool *eddy.Pool) *fileOpener {
	o := &fileOpener{loop: loop, root: root, pool: pool, byName: make(map[fileName]*servedFile)}
	o.submitter.Init(loop, o.submitAll)
	return o
}

func (o *fileOpener) add(name fileName, w Writer) {
	f := o.byName[name]
	if f == nil {
		f = &servedFile{name: name}
		o.byName[name], o.files = f, append(o.files, f)
		o.submitter.Feed()
	}
	f.waiting = append(f.waiting, w)
}

func (o *fileOpener) submitAll() {
	for files := range slices.Chunk(o.files, filesPerJob) {
		o.submit(files)
	}
	o.files = nil
	clear(o.byName)
}

func (o *fileOpener) submit(files []*servedFile) {
	// If the loop closes, done runs without waiting for work. Whichever ends last releases the files.
	var otherEnded atomic.Bool
	end := func() {
		if otherEnded.Swap(true) {
			for _, f := range files {
				f.content.Reset()
				f.release()
			}
		}
	}
	work := func(context.Context) (struct{}, error) {
		defer end()
		for _, f := range files {
			f.err = f.open(o.root)
		}
		return struct{}{}, nil
	}
	done := func(_ struct{}, err error) {
		defer end()
		for _, f := range files {
			for _, w := range f.waiting {
				switch {
				case w.Started(): // the client has left, or a middleware has answered
				case err != nil:
					sendFileError(w, err)
				case f.err != nil:
					sendFileError(w, f.err)
				default:
					f.reply(w)
				}
			}
			f.waiting = nil
		}
	}
	if err := eddy.Submit(context.Background(), o.loop, o.pool, work, done); err != nil {
		done(struct{}{}, err)
	}
}

// open runs on the pool.
func (f *servedFile) open(root *os.Root) error {
	// Without O_NONBLOCK and O_NOCTTY, opening a FIFO would wait for a writer, and a terminal could
	// become the process's.
	file, err := root.OpenFile(f.name.path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY|openLargeFile, 0)
	if err != nil {
		return err
	}
	defer func() {
		if f.file == nil {
			file.Close()
		}
	}()
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case info.IsDir() && !f.name.index:
		return errDirectory
	case !info.Mode().IsRegular():
		return fs.ErrNotExist
	}
	f.describe(info)
	if f.size > maxCopiedFile {
		f.file = file
		return nil
	}
	return readPart(&f.content, file, 0, int(f.size))
}

func (f *servedFile) describe(info fs.FileInfo) {
	f.size, f.modified = info.Size(), info.ModTime()
	f.etag = `"` + strconv.FormatInt(f.modified.UnixNano(), 16) + "-" + strconv.FormatInt(f.size, 16) + `"`
	f.lastModified = f.modified.UTC().Format(http.TimeFormat)
	f.contentType = cmp.Or(mime.TypeByExtension(filepath.Ext(f.name.path)), "application/octet-stream")
}

// readPart appends exactly n bytes of file to b, or none.
func readPart(b *buffer.Buffer, file *os.File, offset int64, n int) error {
	if _, err := file.ReadAt(b.Reserve(n), offset); err != nil {
		return fmt.Errorf("%w: %s: %w", errUnreadable, file.Name(), err)
	}
	return b.Commit(n)
}

// release gives up the hold of the job, a reply or a range. Any goroutine may call it.
func (f *servedFile) release() {
	if f.holds.Add(-1) < 0 && f.file != nil {
		f.file.Close()
	}
}
