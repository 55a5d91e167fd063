//go:build unix

package stream_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

const successorMark = "EDDY_TEST_SUCCESSOR"

// answerWithPID has srv answer each request, once it is whole, with the request and the process id.
func answerWithPID(srv *stream.Server) {
	h := &stream.Handler{Data: farmEcho, EOF: func(s *stream.Stream) {
		fmt.Fprint(s, os.Getpid())
		s.Close()
	}}
	srv.Serve(func(s *stream.Stream) { s.SetHandler(h) })
}

// succeed is the new process. It serves on descriptor 3 until its input ends.
func succeed(t *testing.T) {
	inherited := os.NewFile(3, "listener")
	ln, err := net.FileListener(inherited)
	assert.OK(t, err)
	assert.OK(t, inherited.Close())
	srv, err := stream.AdoptListenerGroup(eddytest.StartGroup(t, 2, eddy.Config{}), ln, stream.ServerConfig{})
	assert.OK(t, err)
	answerWithPID(srv)
	_, _ = io.Copy(io.Discard, os.Stdin)
	assert.OK(t, srv.Shutdown(t.Context()))
}

func TestServerRestartsWithoutRefusingOrCuttingAClient(t *testing.T) {
	if os.Getenv(successorMark) != "" {
		succeed(t)
		return
	}
	for _, network := range []string{"tcp", "unix"} {
		t.Run(network, func(t *testing.T) { restartUnderLoad(t, network) })
	}
}

func restartUnderLoad(t *testing.T, network string) {
	group := eddytest.StartGroup(t, 2, eddy.Config{})
	srv, err := stream.ListenGroup(group, network, streamtest.Address(t, network), stream.ServerConfig{})
	assert.OK(t, err)
	answerWithPID(srv)
	ctx, cancel := context.WithTimeout(t.Context(), farmPatience)
	defer cancel()
	f := &farm{Server: srv, t: t, ctx: ctx}

	lingering := dialNet(t, srv.Addr())
	f.ping(lingering)
	var byOld, byNew atomic.Int64
	var clients sync.WaitGroup
	load, stopLoad := context.WithCancel(ctx)
	defer clients.Wait()
	defer stopLoad()
	old := "from " + strconv.Itoa(os.Getpid())
	for range 4 {
		clients.Go(func() {
			for pace := time.Tick(time.Millisecond); load.Err() == nil; <-pace { // or the ports might run out
				switch got, err := farmVisit(srv.Addr(), "from "); {
				case err != nil || len(got) <= len("from "):
					t.Errorf("got %q and error %v", got, err)
					cancel()
				case got == old:
					byOld.Add(1)
				default:
					byNew.Add(1)
				}
			}
		})
	}
	f.until("load on the old process", func() bool { return byOld.Load() >= 20 })

	socket, err := srv.File()
	assert.OK(t, err)
	cmd := proctest.Command(t, "-test.run=^TestServerRestartsWithoutRefusingOrCuttingAClient$")
	var said strings.Builder
	cmd.Env, cmd.ExtraFiles = append(cmd.Env, successorMark+"=1"), []*os.File{socket}
	cmd.Stdout, cmd.Stderr = &said, &said
	lifeline, err := cmd.StdinPipe()
	assert.OK(t, err)
	assert.OK(t, cmd.Start())
	assert.OK(t, socket.Close())
	defer func() {
		stopLoad()
		clients.Wait()
		lifeline.Close()
		if err := cmd.Wait(); err != nil {
			t.Errorf("the new process: %v\n%s", err, &said)
		}
	}()

	// The old process need not wait for the new one: meanwhile clients wait in the backlog.
	result := f.beginShutdown(ctx)
	farmAwait(f, srv.ListenerClosed())
	f.until("load on the new process", func() bool { return byNew.Load() >= 20 })
	assert.OK(t, lingering.(interface{ CloseWrite() error }).CloseWrite())
	f.expectLast(lingering, strconv.Itoa(os.Getpid()))
	assert.OK(t, <-result)
	after := byNew.Load()
	f.until("load after the old process has gone", func() bool { return byNew.Load() >= after+20 })
}
