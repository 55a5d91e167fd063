package stream

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"

	"example.com/eddy"
	"example.com/eddy/internal/sock"
)

// Adopt returns a stream over the descriptor of original: a TCP or Unix [net.Conn], or an
// [*os.File] such as a pipe or a terminal. It closes original, unless that is one of the standard
// three files, or Adopt fails.
//
// On Unix the descriptor's blocking mode is left as it is for others who hold it, and they may change
// it. So [fmt.Print] works beside a stream on a standard file.
// Reading or writing a regular file may make the loop wait for the disk.
func Adopt(loop *eddy.Loop, original io.Closer, config Config) (*Stream, error) {
	set, err := newSettings("Adopt", loop, config)
	if err != nil {
		return nil, err
	}
	if end, ok := original.(sock.PipeEnd); ok {
		return adoptDescriptor(set, end.FD, end.Kind, sock.Addr{})
	}
	conn, ok := original.(syscall.Conn)
	if !ok {
		return nil, fmt.Errorf("stream: a %T has no descriptor to adopt: %w", original, errors.ErrUnsupported)
	}
	standard := original == os.Stdin || original == os.Stdout || original == os.Stderr
	s, err := adoptDuplicate(set, conn, standard)
	if err != nil {
		return nil, fmt.Errorf("stream: adopt: %w", err)
	}
	if !standard { // the number of a standard file must not pass to whatever is opened next
		_ = original.Close()
	}
	return s, nil
}

func adoptDuplicate(set *settings, conn syscall.Conn, standard bool) (s *Stream, err error) {
	calls := set.loopState.calls
	fd, err := calls.Duplicate(conn)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = calls.Close(fd)
		}
	}()
	kind, blocking, err := calls.Inspect(fd)
	if err != nil {
		return nil, err
	}
	var peer sock.Addr
	if addr, ok := calls.RemoteAddr(fd).(*net.TCPAddr); ok {
		peer, _ = sock.AddrOf(addr.AddrPort()) // cannot fail: the zone is a number
	}
	shared := fd
	if fd, err = calls.Isolate(shared, standard); err != nil {
		return nil, err
	}
	set.wasBlocking = blocking && fd != shared
	return adoptDescriptor(set, fd, kind, peer)
}

func adoptDescriptor(set *settings, fd int, kind sock.Kind, peer sock.Addr) (*Stream, error) {
	s, err := newDescriptorStream(set, fd, kind, peer)
	if err == nil && kind == sock.WriteOnly {
		s.setEOFReported()
	}
	return s, err
}

// Detach ends the stream without ending the connection. It returns the descriptor, which
// [net.FileConn] accepts, and the input that was not consumed. Closed is told [ErrDetached].
//
// It fails, changing nothing, while output is waiting or the stream is connecting or closing, and
// for a pair or a filter.
func (s *Stream) Detach() (f *os.File, unread []byte, err error) {
	s.assertOwner("Stream.Detach")
	s.takeRemoteWrites()
	if l := s.loopState(); s.staged != 0 && s.stagedOutput().replies > 0 && l.current != s {
		l.flush() // an earlier Data callback wrote it
	}
	switch {
	case s.isClosingOrEnded() || s.failed:
		return nil, nil, errClosed
	case s.transport() != nil || s.phase == connecting:
		return nil, nil, fmt.Errorf("stream: no descriptor to detach: %w", errors.ErrUnsupported)
	case s.queued() > 0 || s.holdsOutput() || s.output != outputOpen && s.output != finSent:
		return nil, nil, errors.New("stream: cannot detach while output is waiting")
	}
	if s.settings.wasBlocking {
		_ = s.calls().SetBlocking(s.io.FD(), true) // now, for package os notes the mode
	}
	if f, err = s.calls().Export(s.io.FD(), "stream"); err != nil {
		return nil, nil, fmt.Errorf("stream: detach: %w", err)
	}
	unread, _ = io.ReadAll(io.MultiReader(s.Input(), &s.needBuffers().ahead))
	s.noteError(ErrDetached)
	s.end(endInOrder)
	return f, unread, nil
}
