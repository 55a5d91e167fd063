package sim_test

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/eddy/eddytest/sim"
	"example.com/eddy/internal/env"
	"example.com/eddy/internal/poller"
	"example.com/eddy/internal/sock"
	"example.com/eddy/internal/testing/assert"
)

// A script is calls on the two ends of a connection, in lower case for one and in upper case for the other:
// w writes a byte, r reads, s shuts down for writing, c closes, a aborts, f asks for a failure, p polls.
var scripts = []string{
	"wwPRRP", "sPRpWpr", "sSpPrRfF", "wsPRRWr", "swpf",
	"cPRWPFFWR", "wcPRRWPW", "WcPRRW", "WcFFW", "WcWR", "wWcRRR", "aPRRW", "waRRR", "aWWR",
	"saPRRW", "SaPRRW", "sWcPRF", "ScPRF", "sScPF",
}

// The stream suite checks what streams make of the model. This checks its calls one by one, as they end a connection.
func TestCallsAnswerAsLinuxDoes(t *testing.T) {
	for _, network := range []string{"tcp", "unix"} {
		for _, script := range scripts {
			s := sim.New(t, sim.Config{})
			e := env.Of(s.AddHost("host", sim.HostConfig{}, nil).NewLoop())
			simulated := system{e.Sockets, e.Poller(poller.Driver{}), func() { s.RunFor(ms) }}
			got, want := simulated.run(t, network, script), ""
			// Loopback has usually delivered by the time a call returns. On a busy machine it is given longer.
			for pause := time.Duration(0); got != want && pause < time.Second; pause = 10*pause + ms {
				want = system{sock.OS, poller.Drivers[0], func() { time.Sleep(pause) }}.run(t, network, script)
			}
			assert.Equal(t, network+" "+script, got, want)
		}
	}
}

type system struct {
	sock.Calls
	driver poller.Driver
	settle func()
}

func (s system) connect(t *testing.T, network string) (ends [2]int, kind sock.Kind) {
	address := "127.0.0.1:0"
	if network == "unix" {
		address, kind = "@"+filepath.Base(filepath.Dir(t.TempDir())), sock.Unix
	}
	ln, addr, err := s.Listen(network, address, func(string, string, int) error { return nil })
	assert.OK(t, err)
	defer s.Close(ln)
	if tcp, ok := addr.(*net.TCPAddr); ok {
		ends[0], err = s.Connect(sock.Addr{}, assert.Must(sock.AddrOf(tcp.AddrPort())), nil)
	} else {
		ends[0], err = s.ConnectUnix(address, nil)
	}
	assert.OK(t, err)
	for err = sock.ErrAgain; errors.Is(err, sock.ErrAgain); ends[1], _, err = s.Accept(ln, false) {
		s.settle()
	}
	assert.OK(t, err)
	return ends, kind
}

func (s system) run(t *testing.T, network, script string) string {
	ends, kind := s.connect(t, network)
	var results []string
	for _, step := range script {
		end := &ends[0]
		if step < 'a' {
			end = &ends[1]
		}
		var n int
		var err error
		switch step | ' ' {
		case 'w':
			n, err = s.Write(*end, kind, []byte("x"))
		case 'r':
			n, err = s.Read(*end, kind, make([]byte, 10))
		case 's':
			err = s.CloseWrite(*end)
		case 'a':
			s.ResetOnClose(*end)
			fallthrough
		case 'c':
			err, *end = s.Close(*end), -1
		case 'f':
			err = s.Failure(*end, kind)
		case 'p':
			n = int(s.poll(t, *end))
		}
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			err = errno
		}
		results = append(results, fmt.Sprintf("%c %d %v", step, max(n, 0), err))
		s.settle()
	}
	for _, fd := range ends {
		_ = s.Close(fd)
	}
	return strings.Join(results, "; ")
}

func (s system) poll(t *testing.T, fd int) (ready poller.Events) {
	b := assert.Must(s.driver.Open())
	defer b.Close()
	assert.OK(t, b.Add(fd, 1, poller.Broken))
	for _, e := range assert.Must(b.Wait(poller.NoWait)) {
		ready |= e.Ready
	}
	return ready
}
