package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
)

func TestMain(m *testing.M) { proctest.Main(m, main) }

func TestEntriesReachEveryFile(t *testing.T) {
	dir := t.TempDir()
	files := []string{filepath.Join(dir, "p"), filepath.Join(dir, "b1"), filepath.Join(dir, "b2")}
	assert.OK(t, os.WriteFile(files[0], []byte("a old\nb half of a line that a crash cut short"), 0o666))
	backups := proctest.Start(t, "-file", files[1]).Addr + "," + proctest.Start(t, "-file", files[2]).Addr
	conn := assert.Must(net.Dial("tcp", proctest.Start(t, "-file", files[0], "-backups", backups).Addr))
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	fmt.Fprint(conn, "b new\r\n\na again\nc\n")
	answers := bufio.NewScanner(conn)
	for _, want := range []string{"1", "error: an entry begins with its ID", "0", "2"} {
		answers.Scan()
		assert.MustEqual(t, "the answer", answers.Text(), want)
	}
	for _, file := range files {
		assert.Eventually(t, file, func() bool { return string(assert.Must(os.ReadFile(file))) == "a old\nb new\nc\n" })
	}
}

func TestRefusals(t *testing.T) {
	proctest.Refuses(t, 2, "-file is required")
	proctest.Refuses(t, 2, "missing port", "-file", "log", "-backups", "127.0.0.1")
	proctest.Refuses(t, 1, "missing", "-file", filepath.Join(t.TempDir(), "missing", "log"))
}
