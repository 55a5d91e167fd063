package tlsstream_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
	"example.com/eddy/stream/tlsstream"
)

// roundTrip sends p and a close notice, and expects the same back.
func roundTrip(conn *tls.Conn, p []byte) error {
	defer conn.Close()
	sent := make(chan error, 1)
	go func() {
		_, err := conn.Write(p)
		sent <- errors.Join(err, conn.CloseWrite())
	}()
	return errors.Join(wantAll(conn, p), <-sent)
}

func wantAll(r io.Reader, want []byte) error {
	got, err := io.ReadAll(r)
	if err == nil && !bytes.Equal(got, want) {
		return fmt.Errorf("read %d bytes that are not the %d expected", len(got), len(want))
	}
	return err
}

func TestEchoHoweverTheInputIsSplit(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		s.client.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		s.client.CurvePreferences = []tls.CurveID{tls.X25519} // the default key shares are 2 KiB of reads
		for _, c := range []struct{ piece, total int }{{1, 300}, {3, 100}, {6, 100}, {1000, 200_000}, {0, 1 << 20}} {
			s.stream.MaxRead = c.piece
			ours, theirs := s.startOn(t, uncheckedLoop(t), echoes)
			runWithGoroutine(t, ours.Loop(), func() error { return roundTrip(theirs.Conn, noise(c.total)) })
			ours.wantClosed(t, nil)
		}
	})
}

// The peer's last flight, its message and its close notice all come in one read.
func TestBytesBehindTheHandshakeNeedNoFurtherTraffic(t *testing.T) {
	for _, s := range []setup{newSetup(true, tls.VersionTLS13), newSetup(false, tls.VersionTLS12)} {
		var theirs peer
		hold := func() { theirs.tcp.holding = true }
		if s.weServe {
			s.client.VerifyConnection = func(tls.ConnectionState) error { hold(); return nil }
		} else {
			s.server.VerifyConnection = func(tls.ConnectionState) error { hold(); return nil }
		}
		ours, theirs := s.start(t)
		runWithGoroutine(t, ours.Loop(), func() error {
			_, err := io.WriteString(theirs, "hello")
			return errors.Join(err, theirs.CloseWrite())
		})
		assert.Must(theirs.tcp.TCPConn.Write(theirs.tcp.held))
		if runUntil(t, ours.Loop(), func() bool { return ours.eof || ours.closed }); string(ours.got) != "hello" || ours.closed {
			t.Errorf("got %q and %v", ours.got, ours.err)
		}
	}
}

func TestOutputWaitsForTheHandshakeEvenAfterClose(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		ours, theirs := s.start(t)
		ours.WriteString("early")
		ours.Close()
		runWithGoroutine(t, ours.Loop(), func() error { return errors.Join(wantAll(theirs, []byte("early")), theirs.Close()) })
		ours.wantClosed(t, nil)
	})
}

// A peer of our own can tell a close notice from a bare end of file, as one of crypto/tls cannot.
func TestOnlyAnOrderlyEndSendsTheCloseNotice(t *testing.T) {
	for name, c := range map[string]struct {
		end    func(*stream.Stream)
		notice bool
	}{
		"close":       {(*stream.Stream).Close, true},
		"close write": {(*stream.Stream).CloseWrite, true},
		"abort":       {func(s *stream.Stream) { s.Abort(nil) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			client, server := secure(newPair(eddytest.NewLoop(t, eddy.Config{})))
			a, b := watch(client), watch(server)
			a.awaitConnected(t)
			b.awaitConnected(t)
			c.end(a.Stream.Stream)
			if runUntil(t, b.Loop(), func() bool { return b.eof || b.closed }); b.eof != c.notice {
				t.Errorf("end of file is %v, with error %v", b.eof, b.err)
			}
		})
	}
}

func TestReadingGoesOnAfterCloseWrite(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		ours, theirs := s.establish(t)
		ours.WriteString("question")
		ours.CloseWrite()
		runWithGoroutine(t, ours.Loop(), func() error {
			return errors.Join(wantAll(theirs, []byte("question")), second(io.WriteString(theirs, "answer")), theirs.Close())
		})
		if ours.wantClosed(t, nil); string(ours.got) != "answer" {
			t.Errorf("got %q", ours.got)
		}
	})
}

func second[T any](_ T, err error) error { return err }

func TestWritingGoesOnAfterTheCloseNotice(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		ours, theirs := s.establish(t)
		if err := errors.Join(theirs.CloseWrite(), theirs.tcp.CloseWrite()); err != nil {
			t.Fatal(err)
		}
		runUntil(t, ours.Loop(), func() bool { return ours.eof || ours.closed })
		ours.WriteString("late")
		ours.Close()
		runWithGoroutine(t, ours.Loop(), func() error { return wantAll(theirs, []byte("late")) })
		ours.wantClosed(t, nil)
	})
}

func TestEndWithoutACloseNoticeIsTruncation(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		for _, s.config.AllowTruncation = range []bool{false, true} {
			for _, cut := range []int{0, 1, 4, 5, 6, 20} {
				ours, theirs := s.establish(t)
				assert.Must(theirs.tcp.Write(append(theirs.seal("whole"), theirs.seal("cut short")[:cut]...)))
				_ = theirs.tcp.CloseWrite()
				runUntil(t, ours.Loop(), func() bool { return ours.eof || ours.closed })
				clean := s.config.AllowTruncation && cut == 0
				truncated := errors.Is(ours.err, tlsstream.ErrTruncated) && errors.Is(ours.err, io.ErrUnexpectedEOF)
				if string(ours.got) != "whole" || ours.eof != clean || truncated == clean {
					t.Errorf("%+v, cut at %d: got %q, end of file %v, error %v", s.config, cut, ours.got, ours.eof, ours.err)
				}
				ours.Loop().Close()
			}
		}
	})
}

func TestCorruptRecordEndsTheStreamAfterWhatCameBefore(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		ours, theirs := s.establish(t)
		records := append(theirs.seal("good"), theirs.seal("bad")...)
		records[len(records)-1]++
		assert.Must(theirs.tcp.Write(records))
		if err := ours.awaitClosed(t); string(ours.got) != "good" || ours.eof || !strings.Contains(fmt.Sprint(err), "bad record MAC") {
			t.Errorf("got %q and %v", ours.got, err)
		}
	})
}

func TestOversizedRecordIsRefusedByItsHeader(t *testing.T) {
	eachSetup(t, func(t *testing.T, s setup) {
		ours, theirs := s.establish(t)
		assert.Must(io.WriteString(theirs.tcp, "\x17\x03\x03\x48\x01"))
		if err := ours.awaitClosed(t); !errors.As(err, new(tls.RecordHeaderError)) {
			t.Errorf("closed with %v", err)
		}
	})
}

func TestSlowReaderGetsEverythingWhenClosedOnDrain(t *testing.T) {
	payload := noise(4 << 20)
	eachSetup(t, func(t *testing.T, s setup) {
		ours, theirs := s.start(t, func(h *stream.Handler) { h.Drained = (*stream.Stream).Close })
		_ = theirs.tcp.SetReadBuffer(64 << 10)
		ours.Write(payload)
		runWithGoroutine(t, ours.Loop(), func() error { return errors.Join(wantAll(&slowReader{r: theirs}, payload), theirs.Close()) })
		ours.wantClosed(t, nil)
	})
}

type slowReader struct {
	r     io.Reader
	reads int
}

func (s *slowReader) Read(p []byte) (int, error) {
	if s.reads++; s.reads%8 == 0 {
		time.Sleep(time.Millisecond)
	}
	return s.r.Read(p)
}

func TestInputHeldAtTheHighMarkComesWithoutFurtherTraffic(t *testing.T) {
	const high, record = 1000, 3000
	payload := noise(10 * record)
	eachSetup(t, func(t *testing.T, s setup) {
		s.stream.ReadHigh = high
		s.client.DynamicRecordSizingDisabled, s.server.DynamicRecordSizingDisabled = true, true
		ours, theirs := s.establish(t, func(h *stream.Handler) { h.Data = func(*stream.Stream, stream.Input) {} })
		runWithGoroutine(t, ours.Loop(), func() error {
			var records []byte
			for at := 0; at < len(payload); at += record {
				records = append(records, theirs.seal(string(payload[at:at+record]))...)
			}
			return second(theirs.tcp.Write(records))
		})
		var got []byte
		for in := ours.Input(); len(got) < len(payload); got = append(got, in.Next(in.Len())...) {
			runUntil(t, ours.Loop(), func() bool { return in.Len() >= high })
			if _ = ours.Loop().RunNoWait(); in.Len() > high+record {
				t.Fatalf("the input is %d bytes, over a record past the mark", in.Len())
			}
		}
		if !bytes.Equal(got, payload) {
			t.Error("the bytes changed")
		}
	})
}

func TestFileRangesAndScrapsAreEncrypted(t *testing.T) {
	content := noise(100_000)
	path := filepath.Join(t.TempDir(), "content")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	file := assert.Must(os.Open(path))
	defer file.Close()
	send := func(length int) (*probe, peer) {
		ours, theirs := newSetup(true, 0).establish(t)
		var b buffer.Buffer
		b.WriteString("head")
		r := buffer.NewFileRange(file, 0, int64(length), nil)
		defer r.Release()
		_ = b.AppendFile(r)
		b.WriteString("tail")
		ours.WriteBuffer(&b)
		ours.Close()
		return ours, theirs
	}

	ours, theirs := send(len(content))
	runWithGoroutine(t, ours.Loop(), func() error {
		return errors.Join(wantAll(theirs, []byte("head"+string(content)+"tail")), theirs.Close())
	})
	ours.wantClosed(t, nil)

	ours, theirs = send(len(content) + 1)
	runWithGoroutine(t, ours.Loop(), func() error {
		if _, err := io.ReadAll(theirs); err == nil {
			return errors.New("a short file looked like a clean end")
		}
		return nil
	})
	ours.wantClosed(t, io.ErrUnexpectedEOF)
}
