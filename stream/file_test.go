package stream_test

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

// noiseFile returns a file that holds so much noise.
func noiseFile(t *testing.T, size int) *os.File {
	f, err := os.Create(filepath.Join(t.TempDir(), "noise"))
	assert.OK(t, err)
	t.Cleanup(func() { f.Close() })
	_, err = f.Write(streamtest.Noise(size))
	assert.OK(t, err)
	return f
}

// sendRange writes a part of f to each stream, and returns how often that has been released.
func sendRange(t *testing.T, f *os.File, offset, length int64, to ...*streamtest.End) (releases *int) {
	releases = new(int)
	r := buffer.NewFileRange(f, offset, length, func() { *releases++ })
	defer r.Release()
	for _, e := range to {
		var b buffer.Buffer
		assert.OK(t, b.AppendFile(r))
		assert.OK(t, e.WriteBuffer(&b))
	}
	return releases
}

func TestFileRangesKeepTheirPlaceAmongOtherBytes(t *testing.T) {
	f, noise := noiseFile(t, 3<<20), streamtest.Noise(3<<20)
	onStillKinds(t, func(t *testing.T, r stillRig) {
		a, b := r.connect(stream.Config{})
		a.WriteString("head")
		sendRange(t, f, 12345, 2<<20, a)
		sendRange(t, f, 7, 0, a)
		sendRange(t, f, 7, 1, a)
		a.WriteString("tail")
		a.Close()
		b.Await("eof")
		b.AwaitBytes(slices.Concat([]byte("head"), noise[12345:][:2<<20], noise[7:8], []byte("tail")))
		position, err := f.Seek(0, io.SeekCurrent)
		assert.OK(t, err)
		assert.Equal(t, "the file's position", position, 3<<20)
	})
}

func TestFileRangeIsReleasedOnceByItsLastStream(t *testing.T) {
	f := noiseFile(t, 100_000)
	onStillKinds(t, func(t *testing.T, r stillRig) {
		sends, receiver := r.connect(stream.Config{})
		aborts, _ := r.connect(stream.Config{})
		aborts.Pause(stream.Writing)
		releases := sendRange(t, f, 0, 100_000, sends, aborts)
		receiver.AwaitBytes(streamtest.Noise(100_000))
		assert.Equal(t, "the releases while a stream holds it", *releases, 0)
		aborts.Abort(nil)
		aborts.AwaitClosed(stream.ErrAborted)
		assert.Equal(t, "the unsent bytes", aborts.Unsent(), 100_000)
		assert.Equal(t, "the releases", *releases, 1)
	})
}

func TestWaitingFileRangeIsNoMemory(t *testing.T) {
	f := noiseFile(t, streamtest.Flood)
	onStillKinds(t, func(t *testing.T, r stillRig) {
		a, b := r.connect(stream.Config{MaxOutput: 1 << 20, MaxLoopMemory: 2 << 20})
		b.Pause(stream.Reading)
		sendRange(t, f, 0, streamtest.Flood-4, a)
		r.rest()
		assert.Equal(t, "whether it is full", a.Full(), true)
		a.Write(streamtest.Noise(streamtest.Flood)[streamtest.Flood-4:])
		b.Resume(stream.Reading)
		b.AwaitBytes(streamtest.Noise(streamtest.Flood))
	})
}

func TestFileRangeObeysTheRate(t *testing.T) {
	f := noiseFile(t, 100_000)
	inEachDirection(t, func(t *testing.T, m metered) {
		m.limit(stream.Rate{Bytes: 40_000})
		sendRange(t, f, 0, 100_000, m.from)
		m.after(0, 40_000)
		m.after(time.Second, 80_000)
		m.after(time.Second, 100_000)
	})
}

func TestFileThatShrinksIsAnError(t *testing.T) {
	const size, left = 300_000, 200_000
	onStillKinds(t, func(t *testing.T, r stillRig) {
		for _, closing := range []bool{false, true} {
			f := noiseFile(t, size)
			a, b := r.connect(stream.Config{})
			b.OnEOF = b.Close
			assert.OK(t, a.SetRate(stream.Writing, stream.Rate{Bytes: 50_000}))
			releases := sendRange(t, f, 0, size, a)
			if a.WriteString("trailer"); closing {
				a.Close()
			}
			b.Await("data")
			assert.OK(t, f.Truncate(left))
			a.RemoveRate(stream.Writing)
			r.Until("the end", func() bool {
				r.clock.Advance(time.Millisecond)
				return a.Count("closed") > 0 && b.Count("closed") > 0
			})
			assert.ErrorIs(t, a.Err, io.ErrUnexpectedEOF)
			assert.Equal(t, "the releases", *releases, 1)
			b.AwaitBytes(streamtest.Noise(min(len(b.Got), left)))
			if a.Unsent() < size-left || b.Err == nil && !r.kind.NoReset {
				t.Errorf("the sender was told %q, and its peer %v", a.Err, b.Err)
			}
		}
	})
}

func TestFileThatCannotBeReadIsAnError(t *testing.T) {
	onStillKinds(t, func(t *testing.T, r stillRig) {
		f := noiseFile(t, 1000)
		a, _ := r.connect(stream.Config{})
		sendRange(t, f, 0, 1000, a)
		assert.OK(t, f.Close())
		r.passUntil("the end", time.Second, func() bool { return a.Count("closed") > 0 })
		assert.Equal(t, "whether the bytes are reported unsent", a.Unsent() >= 1000, true)
	})
}
