package sim_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/eddytest/sim"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/simtest"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/internal/testing/testcert"
	"example.com/eddy/stream"
	"example.com/eddy/stream/tlsstream"
	"example.com/eddy/web"
	"example.com/eddy/websocket"
)

func TestTLSFollowsTheSimulatedClocks(t *testing.T) {
	p := newPair(t, sim.Config{Link: sim.Link{Latency: 100 * ms}})
	cert := testcert.New("secure")
	p.AddHost("secure", sim.HostConfig{}, func(loop *eddy.Loop) error {
		ln, err := stream.Listen(loop, "tcp", ":443", stream.ListenConfig{})
		if err == nil {
			ln.Serve(func(s *stream.Stream) {
				assert.Must(tlsstream.Server(s, cert.Server(), tlsstream.Config{})).SetHandler(echo)
			})
		}
		return err
	})
	dial := func() *streamtest.End {
		c := p.Watch(assert.Must(tlsstream.Dial(t.Context(), p.Loop, "tcp", "secure:https", &tls.Config{RootCAs: cert.Roots}, tlsstream.DialConfig{})).Stream)
		c.WriteString("secret")
		return c
	}
	p.takes(600*ms, 600*ms, func() { dial().AwaitText("secret") }) // three round trips, and no timeout

	p.client.StepWall(250 * 365 * 24 * time.Hour)
	c := dial()
	c.Await("closed")
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](c.Err); !ok || invalid.Reason != x509.Expired {
		t.Errorf("got error %v from a client whose clock is past the certificate's end", c.Err)
	}
}

// site uses every layer that starts or waits for a goroutine: a group, pools, TLS, files, gzip and remotes. A client
// reaches it through a gateway, and must get everything in the end, whatever the faults.
func site(t *testing.T, s *sim.Sim, root *os.Root) {
	text, cert := streamtest.Noise(100_000), testcert.New("gateway")
	origin := s.AddGroupHost("origin", 2, sim.HostConfig{}, func(g *eddy.Group) error {
		_, err := web.ListenGroup(g, "tcp", ":80", routes(s, root, text).Serve, web.Config{})
		return err
	})
	gateway := s.AddHost("gateway", sim.HostConfig{}, func(loop *eddy.Loop) error {
		quiet := web.ProxyConfig{OnError: func(w web.Writer, _ web.Request, err error) { w.Abort(err) }}
		_, err := web.Listen(loop, "tcp", ":443", assert.Must(web.ReverseProxy("http://origin", quiet)), web.Config{TLS: cert.Server()})
		return err
	})
	done := map[string]bool{}
	client := s.AddHost("client", sim.HostConfig{}, func(loop *eddy.Loop) error {
		config := web.ClientConfig{TLS: cert.Client()}
		config.TLS.CurvePreferences = []tls.CurveID{tls.X25519} // the cheapest
		client := assert.Must(web.NewClient(loop, config))
		var try func(path string)
		try = func(path string) {
			ctx, cancel := loop.WithTimeout(context.Background(), 20*time.Second)
			finish := func(body []byte, ok bool) {
				if cancel(); !ok {
					loop.After(500*ms, func() { try(path) })
				} else if done[path] = true; !bytes.Equal(body, text) {
					t.Errorf("%s is %d wrong bytes", path, len(body))
				}
			}
			if path != "/socket" {
				client.Get(ctx, "https://gateway"+path, func(r web.Response, err error) {
					if err != nil || r.Status() != 200 {
						finish(nil, false)
					} else {
						finish(r.Body(), true)
					}
				})
				return
			}
			var got []byte
			assert.OK(t, websocket.Dial(ctx, loop, "wss://gateway/socket", &websocket.Handler{
				Open: func(c *websocket.Conn) { c.Send(websocket.Binary, text) },
				Message: func(c *websocket.Conn, _ websocket.Kind, data []byte) {
					got = bytes.Clone(data)
					c.Close(websocket.NormalClosure, "")
				},
				Closed: func(*websocket.Conn, websocket.Outcome) { finish(got, got != nil) },
			}, websocket.DialConfig{Client: config}, func(_ *websocket.Conn, _ web.Response, err error) {
				if err != nil {
					finish(nil, false)
				}
			}))
		}
		for _, path := range []string{"/file", "/gzip", "/job", "/socket"} {
			try(path)
		}
		return nil
	})
	all := []*sim.Host{origin, gateway, client}
	s.RunWithFaults(time.Second, sim.Faults{Crash: all, Freeze: all, Partition: all, Skew: all, Exhaust: all, Interval: 200 * ms})
	s.RunUntil(time.Hour, func() bool { return len(done) == 4 })
}

func routes(s *sim.Sim, root *os.Root, text []byte) *web.Router {
	router, pool := new(web.Router), assert.Must(eddy.NewPool(eddy.PoolConfig{}))
	router.Handle("/file", web.Files(root, web.FilesConfig{}))
	router.Handle("/gzip", func(w web.Writer, _ web.Request) {
		var body bytes.Buffer
		z := assert.Must(gzip.NewWriterLevel(&body, gzip.NoCompression))
		_, _ = z.Write(text)
		_, _ = z.Close(), w.SetHeader("Content-Encoding", "gzip")
		w.Send(200, "text/plain", body.Bytes())
	})
	router.Handle("/job", func(w web.Writer, r web.Request) {
		remote := w.Remote()
		_ = eddy.Submit(r.Context(), r.Loop(), pool, func(context.Context) (int, error) {
			s.RunFor(10 * ms)
			return remote.Write(text)
		}, func(int, error) { remote.End() })
	})
	router.Handle("/socket", func(w web.Writer, r web.Request) {
		websocket.Upgrade(w, r, &websocket.Handler{Message: func(c *websocket.Conn, kind websocket.Kind, data []byte) { c.Send(kind, data) }}, websocket.Config{})
	})
	return router
}

// EDDY_SEEDS=1000 makes this the full check.
func TestEveryLayerRepeatsFromASeed(t *testing.T) {
	dir := t.TempDir()
	assert.OK(t, os.WriteFile(filepath.Join(dir, "file"), streamtest.Noise(100_000), 0o666))
	root := assert.Must(os.OpenRoot(dir))
	defer root.Close()
	seeds := 15
	if testing.Short() {
		seeds = 2
	}
	simtest.Repeats(t, sim.Config{Seeds: seeds, RandomNetwork: true}, func(t *testing.T, s *sim.Sim) { site(t, s, root) })
}

func TestCrashLeavesNoGoroutine(t *testing.T) {
	eddytest.CheckLeaks(t)
	s := sim.New(t, sim.Config{})
	s.AddHost("silent", sim.HostConfig{}, func(loop *eddy.Loop) error {
		_, err := stream.Listen(loop, "tcp", ":443", stream.ListenConfig{})
		return err
	})
	h := s.AddGroupHost("client", 2, sim.HostConfig{Loop: eddy.Config{CollectIO: ms}}, func(g *eddy.Group) error {
		_, err := tlsstream.Dial(t.Context(), g.Loops()[0], "tcp", "silent:443", nil, tlsstream.DialConfig{})
		return err
	})
	s.RunFor(time.Second) // the handshake is waiting
	h.Restart()           // and now the loops have yet to begin
	h.Crash()
}
