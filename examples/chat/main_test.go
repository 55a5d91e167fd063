package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m, main) }

type peer struct {
	*net.TCPConn
	t      *testing.T
	reader *bufio.Reader
}

// join connects n guests, and reads everything that they are told about each other.
func join(t *testing.T, srv *proctest.Server, n int) (peers []*peer) {
	for i := 1; i <= n; i++ {
		conn, err := net.Dial("tcp", srv.Addr)
		assert.OK(t, err)
		t.Cleanup(func() { conn.Close() })
		assert.OK(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		p := &peer{conn.(*net.TCPConn), t, bufio.NewReader(conn)}
		p.expect(fmt.Sprintf("* you are guest%d, of %d here", i, i))
		for _, earlier := range peers {
			earlier.expect(fmt.Sprintf("* guest%d joined", i))
		}
		peers = append(peers, p)
	}
	return peers
}

func (p *peer) send(text string) {
	p.t.Helper()
	_, err := io.WriteString(p, text)
	assert.OK(p.t, err)
}

func (p *peer) line() string {
	p.t.Helper()
	line, err := p.reader.ReadString('\n')
	assert.OK(p.t, err)
	return strings.TrimSuffix(line, "\r\n")
}

func (p *peer) expect(lines ...string) {
	p.t.Helper()
	for _, want := range lines {
		if got := p.line(); got != want {
			p.t.Fatalf("got %.80q, want %.80q", got, want)
		}
	}
}

// expectEnd checks that the server has closed in order, and does the same.
func (p *peer) expectEnd() {
	p.t.Helper()
	if rest, err := io.ReadAll(p.reader); len(rest) > 0 || err != nil {
		p.t.Fatalf("got %.80q (%v), want the end", rest, err)
	}
	assert.OK(p.t, p.Close())
}

func TestLinesReachEveryoneElse(t *testing.T) {
	for _, loops := range []string{"0", "1", "3"} {
		peers := join(t, proctest.Start(t, "-loops", loops), 4)
		peers[0].send("\xff\xfd\x03from telnet\r\n\r\ncaf\xe9\nfrom \x1b[2Jnc\nunfinished")
		assert.OK(t, peers[0].CloseWrite())
		peers[0].expect("* not sent: the line is not UTF-8 text, or holds a NUL")
		peers[0].expectEnd()
		for _, p := range peers[1:] {
			p.expect("guest1: from telnet", "guest1: from nc", "guest1: unfinished", "* guest1 left")
		}
	}
}

func TestListenersOnAllLoopsHearOneOrder(t *testing.T) {
	const speakers, each = 3, 300
	peers := join(t, proctest.Start(t, "-loops", "3"), 2*speakers)
	for i := range each {
		for _, p := range peers[:speakers] {
			p.send(fmt.Sprintln(i))
		}
	}
	var heard []string
	next := map[string]int{}
	for range speakers * each {
		line := peers[speakers].line()
		name, number, _ := strings.Cut(line, ": ")
		if number != fmt.Sprint(next[name]) {
			t.Fatalf("got %q, want number %d", line, next[name])
		}
		next[name]++
		heard = append(heard, line)
	}
	for _, p := range peers[speakers+1:] {
		p.expect(heard...)
	}
}

func TestAStuckReaderHarmsNobody(t *testing.T) {
	peers := join(t, proctest.Start(t, "-loops", "2"), 3)
	speaker, listener := peers[0], peers[1]
	text := strings.Repeat("x", maxLine)
	burst := slices.Repeat([]string{text}, 16)
	for sent, dropped := 0, false; !dropped; sent += len(burst) * maxLine {
		if sent > 8*maxBehind {
			t.Fatalf("the stuck reader is still there after %d MiB", sent>>20)
		}
		speaker.send(strings.Join(burst, "\n") + "\n")
		for range burst {
			line := listener.line()
			if line == "* guest3 fell too far behind, and was dropped" && sent > maxBehind/2 {
				line, dropped = listener.line(), true
			}
			if line != "guest1: "+text {
				t.Fatalf("got %.80q after %d bytes", line, sent)
			}
		}
	}
	listener.send("still here\n")
	speaker.expect("* guest3 fell too far behind, and was dropped", "guest2: still here")
}

func TestALineThatIsTooLongIsRefusedAtOnce(t *testing.T) {
	peers := join(t, proctest.Start(t), 2)
	peers[0].send(strings.Repeat("x", maxLine+1))
	peers[0].expect("* goodbye: a line may hold 16384 bytes at most")
	peers[0].expectEnd()
	peers[1].expect("* guest1 left")
}

func TestASignalDismissesTheGuests(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send a process a signal")
	}
	srv := proctest.Start(t, "-loops", "2")
	peers := join(t, srv, 2)
	assert.OK(t, srv.Signal(syscall.SIGTERM))
	for _, p := range peers {
		p.expect("* goodbye: the server is shutting down")
	}
	for _, p := range peers {
		p.expectEnd()
	}
	if code := srv.ExitCode(); code != 0 {
		t.Errorf("the exit status is %d", code)
	}
}

func TestBadCommandLinesAreRefused(t *testing.T) {
	proctest.Refuses(t, 2, "-loops", "-loops", "-1")
	proctest.Refuses(t, 1, "listen", "-addr", proctest.Start(t).Addr)
}
