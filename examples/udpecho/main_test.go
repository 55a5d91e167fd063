package main

import (
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/eddy/internal/testing/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m, main) }

func dial(t *testing.T, server *proctest.Server) net.Conn {
	t.Helper()
	conn, err := net.Dial("udp", server.Addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
	return conn
}

func TestEachSenderGetsItsOwnBack(t *testing.T) { expectEchoes(t, proctest.Start(t), 4) }

func expectEchoes(t *testing.T, server *proctest.Server, senders int) {
	t.Helper()
	texts := slices.Repeat([]string{"hello", "", strings.Repeat("long", 500), "\x00\xff\r\n"}, senders/4)
	var conns []net.Conn
	for range texts { // all at first, or one could get the port, and the answer, of a sender that has gone
		conns = append(conns, dial(t, server))
	}
	for i, text := range texts {
		gone := dial(t, server)
		_, _ = gone.Write([]byte("from a sender that does not wait"))
		gone.Close()
		if _, err := conns[i].Write([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	p := make([]byte, 4096)
	for i, conn := range conns {
		if n, err := conn.Read(p); err != nil || string(p[:n]) != texts[i] {
			t.Errorf("read %.20q, %v; want %.20q", p[:n], err, texts[i])
		}
	}
}

func TestRefusals(t *testing.T) {
	proctest.Refuses(t, 2, "unexpected argument", "extra")
	proctest.Refuses(t, 1, "missing port", "-addr", "127.0.0.1")
	proctest.Refuses(t, 2, "must not be negative", "-loops", "-1")
	taken := proctest.Start(t).Addr
	proctest.Refuses(t, 1, taken, "-addr", taken)
}
