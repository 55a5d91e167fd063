package main

import (
	"bufio"
	"context"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
)

func startForTools(t *testing.T) *proctest.Server {
	if os.Getenv("EDDY_TEST_TOOLS") != "1" {
		t.Skip("set EDDY_TEST_TOOLS=1 to run redis-cli and redis-benchmark")
	}
	return proctest.Start(t)
}

func tool(t *testing.T, srv *proctest.Server, name string, args ...string) *exec.Cmd {
	host, port, err := net.SplitHostPort(srv.Addr)
	assert.OK(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, name, append([]string{"-h", host, "-p", port}, args...)...)
}

func output(t *testing.T, cmd *exec.Cmd, input string) string {
	t.Helper()
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func TestRedisCLI(t *testing.T) {
	srv := startForTools(t)
	got := output(t, tool(t, srv, "redis-cli", "--no-raw"), "ping\nset k \"a\\r\\nb\" ex 100\nget k\nincr n\ndel k n\nget k\necho hi\nfly\n")
	if want := "PONG\nOK\n\"a\\r\\nb\"\n(integer) 1\n(integer) 2\n(nil)\n\"hi\"\n(error) ERR unknown command \"fly\"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := output(t, tool(t, srv, "redis-cli", "--pipe"), strings.Repeat("INCR n\n", 1000)); !strings.Contains(got, "errors: 0, replies: 1000") {
		t.Errorf("--pipe said %q", got)
	}
}

func TestRedisCLISubscribes(t *testing.T) {
	srv := startForTools(t)
	cmd := tool(t, srv, "redis-cli", "subscribe", "news")
	stdout, err := cmd.StdoutPipe()
	assert.OK(t, err)
	assert.OK(t, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	printed := &peer{t: t, reader: bufio.NewReader(stdout)}
	printed.expect("subscribe\nnews\n1\n")
	if got := output(t, tool(t, srv, "redis-cli", "publish", "news", "hello"), ""); got != "1\n" {
		t.Errorf("publish said %q", got)
	}
	printed.expect("message\nnews\nhello\n")
}

func TestRedisBenchmark(t *testing.T) {
	srv := startForTools(t)
	p := dial(t, srv)
	for _, pipeline := range []string{"1", "16"} {
		got := output(t, tool(t, srv, "redis-benchmark", "-q", "-n", "1600", "-c", "10", "-P", pipeline, "-t", "ping,set,get,incr"), "")
		if strings.Count(got, "requests per second") != 5 { // PING is run in both forms
			t.Errorf("-P %s said %q", pipeline, got)
		}
		p.check(":1601", "INCR", "counter:__rand_int__")
		p.check(":2", "DEL", "counter:__rand_int__", "key:__rand_int__")
	}
}
