package main

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
	"example.com/eddy/internal/testing/streamtest"
)

const (
	okay       = "+OK\r\n"
	null       = "$-1\r\n"
	notInteger = "-ERR value is not an integer or out of range\r\n"
	badSyntax  = "-ERR syntax error: use SET key value [EX seconds | PX milliseconds]\r\n"
)

var script = []struct{ command, reply string }{
	{"PING", "+PONG\r\n"},
	{"PING hi", bulk("hi")},
	{"ECHO Hi", bulk("Hi")},
	{"GET k", null},
	{"SET k one", okay},
	{"SET k two", okay},
	{"get k", bulk("two")},
	{"GET K", null},
	{"sEt k three eX 100", okay},
	{"SET k x EX 0", "-ERR invalid expire time \"0\"\r\n"},
	{"SET k x PX soon", "-ERR invalid expire time \"soon\"\r\n"},
	{"SET k x EX 9223372037", "-ERR invalid expire time \"9223372037\"\r\n"},
	{"SET k x EX", badSyntax},
	{"SET k x NX 1", badSyntax},
	{"SET k x EX 1 PX 1", badSyntax},
	{"INCR k", notInteger},
	{"GET k", bulk("three")},
	{"INCR n", ":1\r\n"},
	{"SET n -10", okay},
	{"INCR n", ":-9\r\n"},
	{"SET n 007", okay},
	{"INCR n", notInteger},
	{"SET n 9223372036854775806", okay},
	{"INCR n", ":9223372036854775807\r\n"},
	{"INCR n", notInteger},
	{"DEL k n k other", ":2\r\n"},
	{"GET k", null},
	{"GET", "-ERR wrong number of arguments for \"GET\"\r\n"},
	{"GET a b", "-ERR wrong number of arguments for \"GET\"\r\n"},
	{"FLY away", "-ERR unknown command \"FLY\"\r\n"},
	{"PUBLISH a unheard", ":0\r\n"},
	{"SUBSCRIBE a a b", "*3\r\n$9\r\nsubscribe\r\n$1\r\na\r\n:1\r\n*3\r\n$9\r\nsubscribe\r\n$1\r\na\r\n:1\r\n*3\r\n$9\r\nsubscribe\r\n$1\r\nb\r\n:2\r\n"},
	{"PING", array("pong", "")},
	{"GET k", "-ERR only SUBSCRIBE, PING and QUIT are allowed while subscribed\r\n"},
	{"quit", okay},
}

func TestCommandsInEveryForm(t *testing.T) {
	srv := proctest.Start(t)
	for name, encode := range map[string]func(string) string{
		"array":  func(line string) string { return array(strings.Fields(line)...) },
		"nc":     func(line string) string { return line + "\n" },
		"telnet": func(line string) string { return line + "\r\n" },
		"untidy": func(line string) string { return "\ufeff " + strings.ReplaceAll(line, " ", " \t") + " \r\n\n \r\n" },
	} {
		t.Run(name, func(t *testing.T) {
			var pipeline, replies string
			p := dial(t, srv)
			for _, step := range script {
				p.send(encode(step.command))
				p.expect(step.reply)
				pipeline, replies = pipeline+encode(step.command), replies+step.reply
			}
			p = dial(t, srv)
			p.send(pipeline + "PING\n")
			p.expectLast(replies)
		})
	}
}

func TestAClientsTextStaysText(t *testing.T) {
	p := dial(t, proctest.Start(t))
	p.check(`-ERR unknown command "x\r\n+OK\x1b%s"`, "x\r\n+OK\x1b%s")
	p.check(`-ERR invalid expire time "\r\n:1"`, "SET", "k", "v", "EX", "\r\n:1")
	p.check(`-ERR unknown command "`+strings.Repeat("x", 40)+`"`, strings.Repeat("x", 1<<20))
	p.send("ECHO \"a\\r\\n\"\nECHO 'open\nDEL a\rGET b\nPING\n")
	p.expect(bulk("a\r\n") + "-ERR Protocol error: unbalanced quotes\r\n" +
		"-ERR Protocol error: a typed command holds a stray CR or NUL: use UTF-8, and end lines with LF or CR LF\r\n+PONG\r\n")
}

func TestBadInputGetsAnErrorAndAClose(t *testing.T) {
	srv := proctest.Start(t)
	for input, reason := range map[string]string{
		"*1\r\n$16777217":                    "Protocol error: the length after '$' may be 16777216 at most",
		"*99999999999999999999999\r\n":       "Protocol error: the length after '*' may be 65536 at most",
		"*1\r\n$-1\r\n":                      "Protocol error: expected a length and CR LF after '$'",
		"*1\r\n\r\nPING\r\n":                 `Protocol error: expected '$', got "\r"`,
		"*1\r\n$2\r\nPING\r\n":               "Protocol error: a string does not end in CR LF where its length says",
		strings.Repeat("x", maxLine):         "Protocol error: a typed command may take 65536 bytes at most",
		"Host: localhost\r\n\r\nSET k v\r\n": "this is not an HTTP server",
	} {
		p := dial(t, srv)
		p.send("PING\n" + input)
		p.expectLast("+PONG\r\n-ERR " + reason + "\r\n")
	}
}

func TestACommandThatIsCutShortIsNotRun(t *testing.T) {
	srv := proctest.Start(t)
	p := dial(t, srv)
	p.send("SET k whole\nSET k par")
	assert.OK(t, p.CloseWrite())
	p.expectLast(okay + "-ERR Protocol error: the input ended inside a command, which was not run; end the last line with LF or CR LF\r\n")
	dial(t, srv).check("$5", "GET", "k")
}

func TestTheLargestValueSurvivesBeingReplacedInFlight(t *testing.T) {
	srv := proctest.Start(t)
	slow, other := dial(t, srv), dial(t, srv)
	value := string(streamtest.Noise(maxValue))
	other.check("+OK", "SET", "k", value)
	slow.check("$16777216", "GET", "k")
	other.check("+OK", "SET", "k", strings.Repeat("x", maxValue))
	slow.expect(value + "\r\n")
	slow.send(array("ECHO", value[:large]))
	slow.expect(bulk(value[:large]))

	other.send("*3\r\n" + bulk("SET") + bulk(value[:1<<20]) + "$16777216\r\n")
	other.expectLast("-ERR Protocol error: a command may take 17825792 bytes at most\r\n")
}

func TestAKeyExpires(t *testing.T) {
	p := dial(t, proctest.Start(t))
	p.check("+OK", "SET", "k", "1", "PX", "5")
	for p.ask("INCR", "k") != ":1" { // until it starts afresh
		time.Sleep(time.Millisecond)
	}
}

func TestMessagesReachTheSubscribersOfTheirChannel(t *testing.T) {
	srv := proctest.Start(t)
	publisher, a1, a2, b := dial(t, srv), dial(t, srv).subscribe("a"), dial(t, srv).subscribe("a"), dial(t, srv).subscribe("b")
	publisher.check(":2", "PUBLISH", "a", "one\r\n")
	publisher.check(":1", "PUBLISH", "b", "")
	a1.send("QUIT\n")
	a1.expectLast(array("message", "a", "one\r\n") + okay)
	publisher.check(":1", "PUBLISH", "a", "two")
	a2.expect(array("message", "a", "one\r\n") + array("message", "a", "two"))
	b.expect(array("message", "b", ""))
}

func TestAStuckSubscriberIsDroppedAndHarmsNobody(t *testing.T) {
	srv := proctest.Start(t)
	publisher, stuck, healthy := dial(t, srv), dial(t, srv).subscribe("c"), dial(t, srv).subscribe("c")
	payload := string(streamtest.Noise(1 << 20))
	message := array("message", "c", payload)
	sent := 0
	for reply := ":2"; reply != ":1"; sent++ {
		if reply = publisher.ask("PUBLISH", "c", payload); sent > 200 {
			t.Fatalf("after %d MiB the reply is still %s", sent, reply)
		}
		healthy.expect(message)
	}
	if n, err := io.Copy(io.Discard, stuck); errors.Is(err, os.ErrDeadlineExceeded) || sent-int(n>>20) < 64 {
		t.Errorf("the stuck subscriber got %d of %d MiB and then %v, want it cut off 64 behind", n>>20, sent, err)
	}
}

func TestDeleteTakesManyKeys(t *testing.T) {
	p := dial(t, proctest.Start(t))
	p.check("+OK", "SET", "k", "v")
	p.check(":1", append([]string{"DEL"}, slices.Repeat([]string{"k"}, maxArgs-1)...)...)
}

func TestBadCommandLinesAreRefused(t *testing.T) {
	proctest.Refuses(t, 2, "unexpected argument", "6380")
	proctest.Refuses(t, 1, "listen", "-addr", proctest.Start(t).Addr)
}

func TestClientMayWriteAMillionCommandsBeforeItReads(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds, and far longer on an emulator")
	}
	const commands, value = 1_000_000, "a value of some length"
	p := dial(t, proctest.Start(t))
	p.check("+OK", "SET", "k", value)
	p.send(strings.Repeat(array("GET", "k"), commands))
	p.expect(strings.Repeat(bulk(value), commands))
}
