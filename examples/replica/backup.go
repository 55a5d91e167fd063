package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/stream"
	"example.com/eddy/stream/frame"
)

// The primary dials a backup, and sends it lines of the form "POSITION ENTRY", or empty ones as heartbeats. The
// backup answers each with the length of its log.

const (
	maxEntry  = 64 << 10
	heartbeat = 500 * time.Millisecond
	silence   = 4 * heartbeat // after which either side gives the connection up
)

var peerLines = frame.Lines(buffer.LF, frame.Config{MaxSize: maxEntry + 32})

// giveUp handles a timeout. By default a stream would close in order, and wait as long again for the silent peer.
func giveUp(s *stream.Stream, _ stream.Direction) { s.Abort(os.ErrDeadlineExceeded) }

type logFunc func(format string, args ...any)

func startBackup(loop *eddy.Loop, address string, log entryLog, logf logFunc) (*stream.Server, error) {
	srv, err := stream.ListenLoop(loop, "tcp", address, stream.ServerConfig{})
	if err != nil {
		return nil, err
	}
	handler := &stream.Handler{
		Data: peerLines.Data(func(s *stream.Stream, line []byte) {
			if err := replicate(log, string(line)); err != nil {
				logf("%v", err)
				s.Abort(err)
				return
			}
			fmt.Fprintln(s, len(log.Entries()))
		}),
		Timeout:  giveUp,
		Shutdown: (*stream.Stream).Close,
	}
	srv.Serve(func(s *stream.Stream) {
		s.SetTimeouts(stream.Timeouts{Read: silence})
		s.SetHandler(handler)
	})
	return srv, nil
}

func replicate(log entryLog, line string) error {
	if line == "" {
		return nil
	}
	number, entry, _ := strings.Cut(line, " ")
	switch position, err := strconv.Atoi(number); {
	case err != nil || position < 0 || position > len(log.Entries()):
		return fmt.Errorf("the log has %d entries, so %.20q is not the next position", len(log.Entries()), number)
	case position < len(log.Entries()): // it also came over an earlier connection
		return nil
	}
	return log.Append(entry)
}
