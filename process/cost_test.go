//go:build unix

package process_test

import (
	"bytes"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/process"
	"example.com/eddy/stream"
)

func newBenchLoop(b *testing.B) *eddy.Loop {
	loop := assert.Must(eddy.New(eddy.Config{}))
	b.Cleanup(func() { loop.Close() })
	return loop
}

// Each child has three pipes, and 100 are under way at a time.
func BenchmarkShortChildren(b *testing.B) {
	const atOnce = 100
	b.Run("process", func(b *testing.B) { runMany(b, newBenchLoop(b), b.N, atOnce) })
	b.Run("exec", func(b *testing.B) {
		var started atomic.Int64
		var workers sync.WaitGroup
		for range atOnce {
			workers.Go(func() {
				for n := started.Add(1); n <= int64(b.N); n = started.Add(1) {
					var out bytes.Buffer
					text := strconv.FormatInt(n, 10)
					cmd := echo(b, text)
					cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(""), &out, io.Discard
					if err := cmd.Run(); err != nil || strings.TrimSpace(out.String()) != text {
						b.Errorf("child %d wrote %q: %v", n, &out, err)
					}
				}
			})
		}
		workers.Wait()
	})
}

// A byteCounter hides io.Discard's ReadFrom, whose small buffer would slow package exec down.
type byteCounter int64

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

func BenchmarkBulkOutput(b *testing.B) {
	const block = 64 << 10
	bench := func(name string, run func(*testing.B, *exec.Cmd, *byteCounter)) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(block)
			var got byteCounter
			run(b, exec.Command("dd", "if=/dev/zero", "bs="+strconv.Itoa(block), "count="+strconv.Itoa(b.N)), &got)
			assert.Equal(b, "the blocks", int(got/block), b.N)
		})
	}
	bench("process", func(b *testing.B, cmd *exec.Cmd, got *byteCounter) {
		loop := newBenchLoop(b)
		count := &stream.Handler{Data: func(_ *stream.Stream, in stream.Input) { *got += byteCounter(in.Discard(in.Len())) }}
		assert.Must(process.Start(b.Context(), loop, cmd, process.Config{Stdout: count}, func(_ eddy.ChildStatus, err error) { assert.OK(b, err) }))
		assert.OK(b, loop.Run(b.Context()))
	})
	bench("exec", func(b *testing.B, cmd *exec.Cmd, got *byteCounter) {
		cmd.Stdout = got
		assert.OK(b, cmd.Run())
	})
}
