package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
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

func dial(t *testing.T, srv *proctest.Server) *peer {
	t.Helper()
	conn, err := net.Dial("tcp", srv.Addr)
	assert.OK(t, err)
	t.Cleanup(func() { conn.Close() })
	assert.OK(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return &peer{conn.(*net.TCPConn), t, bufio.NewReader(conn)}
}

func (p *peer) send(text string) {
	p.t.Helper()
	_, err := io.WriteString(p, text)
	assert.OK(p.t, err)
}

func (p *peer) expect(want string) {
	p.t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(p.reader, got); string(got[:n]) != want {
		p.t.Fatalf("got %.100q (%v), want %.100q", got[:n], err, want)
	}
}

// expectLast also checks that the server then closes in order.
func (p *peer) expectLast(want string) {
	p.t.Helper()
	if got, err := io.ReadAll(p.reader); string(got) != want || err != nil {
		p.t.Fatalf("got %.200q (%v), want %.200q and the end", got, err, want)
	}
}

// ask sends a command and returns the first line of the reply.
func (p *peer) ask(words ...string) string {
	p.t.Helper()
	p.send(array(words...))
	line, err := p.reader.ReadString('\n')
	assert.OK(p.t, err)
	return strings.TrimSuffix(line, "\r\n")
}

func (p *peer) check(want string, words ...string) {
	p.t.Helper()
	if got := p.ask(words...); got != want {
		p.t.Fatalf("%.40q: got %q, want %q", words, got, want)
	}
}

func (p *peer) subscribe(channel string) *peer {
	p.t.Helper()
	p.send(array("SUBSCRIBE", channel))
	p.expect("*3\r\n" + bulk("subscribe") + bulk(channel) + ":1\r\n")
	return p
}

func bulk(text string) string { return fmt.Sprintf("$%d\r\n%s\r\n", len(text), text) }

func array(words ...string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "*%d\r\n", len(words))
	for _, word := range words {
		b.WriteString(bulk(word))
	}
	return b.String()
}
