package main

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"syscall"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/web"
	"example.com/eddy/websocket"
)

const (
	upstreamTLSField = "X-Upstream-Tls"     // asks the gateway to use TLS upstream
	noDescriptor     = "out of descriptors" // the body of a 502 with that cause
)

// timeout replaces those that a starved machine would run into. A client reports a stall sooner.
func (srv *server) timeout() time.Duration { return 2 * srv.Patience }

func exitOnPanic(err *eddy.PanicError) { exitOn(err) }

// listenWeb makes the server a site or a gateway, with few descriptors.
func (srv *server) listenWeb() error {
	if err := limitDescriptors(srv.Limit); err != nil {
		return err
	}
	newHandler := srv.newSite
	if srv.Role == gatewayRole {
		newHandler = srv.newGateway
	}
	handler, err := newHandler()
	if err != nil {
		return err
	}
	long := srv.timeout()
	config := web.Config{HeadTimeout: long, BodyTimeout: long, WriteTimeout: long, IdleTimeout: long, OnPanic: exitOnPanic}
	config.Server.Listen.RetryDelay = min(100*time.Millisecond, srv.Interval/10)
	config.Server.Listen.OnError = func(err error) {
		if !errors.Is(err, syscall.EMFILE) {
			exitOn(err)
		}
	}
	if srv.plain, err = web.ListenGroup(srv.group, "tcp", srv.Addresses.Plain, handler, config); err != nil {
		return err
	}
	config.TLS = srv.cert.Server()
	srv.secure, err = web.ListenGroup(srv.group, "tcp", srv.Addresses.Secure, handler, config)
	return err
}

func (srv *server) newGateway() (web.Handler, error) {
	long := srv.timeout()
	config := web.ProxyConfig{
		Client: web.ClientConfig{
			TLS: srv.cert.Client(), ConnTimeout: long, HeadTimeout: long, BodyTimeout: long, WriteTimeout: long,
			// The idle connections must not use up the limit by themselves.
			MaxIdle: max(1, srv.Limit/16/srv.Loops), IdleTimeout: srv.Interval,
		},
		OnError: func(w web.Writer, _ web.Request, err error) {
			if errors.Is(err, syscall.EMFILE) {
				w.Text(http.StatusBadGateway, noDescriptor)
			} else {
				w.Text(http.StatusBadGateway, err.Error())
			}
		},
	}
	plain, plainErr := web.ReverseProxy("http://"+srv.Upstream.Plain, config)
	secure, secureErr := web.ReverseProxy("https://"+srv.Upstream.Secure, config)
	return func(w web.Writer, r web.Request) {
		if r.Header().Get(upstreamTLSField) == "true" {
			secure(w, r)
		} else {
			plain(w, r)
		}
	}, errors.Join(plainErr, secureErr)
}

func (srv *server) newSite() (web.Handler, error) {
	root, err := os.OpenRoot(srv.Files)
	if err != nil {
		return nil, err
	}
	router := new(web.Router)
	router.Handle("GET /whole/{piece}", func(w web.Writer, r web.Request) { w.Send(http.StatusOK, "", requested(r).bytes()) })
	router.Handle("GET /streamed/{piece}", serveStreamed)
	router.Handle("GET /mounted/{piece}", web.Mount(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(assert.Must(parsePiece(r.PathValue("piece"))).bytes())
	})))
	router.Handle("GET /files/", web.Files(root, web.FilesConfig{Prefix: "/files/"}))
	router.Handle("GET /events/{piece}", serveEvents)
	router.Handle("POST /collected", func(_ web.Writer, r web.Request) {
		r.Collect(func(w web.Writer, _ web.Request, body []byte) { w.Send(http.StatusOK, "", body) })
	})
	router.Handle("POST /echoed", func(w web.Writer, r web.Request) {
		r.Stream(func(part []byte) { w.Write(part) }, func() { w.End() })
		w.Start(http.StatusOK, r.ContentLength())
	})
	router.Handle("GET /socket", srv.upgradeTo(&websocket.Handler{
		Message: func(c *websocket.Conn, kind websocket.Kind, data []byte) { c.Send(kind, data) },
	}))
	router.Handle("GET /topic", srv.upgradeTo(newTopic()))
	return router.Serve, nil
}

func requested(r web.Request) piece { return assert.Must(parsePiece(r.PathValue("piece"))) }

func serveStreamed(w web.Writer, r web.Request) {
	rest := requested(r).bytes()
	produce := func() {
		for len(rest) > 0 && !w.Full() {
			n := min(len(rest), 20000)
			w.Write(rest[:n])
			rest = rest[n:]
		}
		if len(rest) == 0 {
			w.End()
		}
	}
	w.OnDrained(produce)
	produce()
}

// serveEvents sends the requested piece, and then without end each that begins one byte later.
func serveEvents(w web.Writer, r web.Request) {
	next := requested(r)
	events, err := web.StartEvents(w, r, web.EventsConfig{})
	if err != nil {
		w.Abort(err)
		return
	}
	ticker := r.Loop().Every(5*time.Millisecond, func() {
		if !w.Full() {
			_ = events.Send(web.Event{ID: next.String(), Data: hex.EncodeToString(next.bytes())}) // the client finds a gap
			next.from++
		}
	})
	r.OnEnd(func(web.Outcome) { ticker.Stop() })
}

// newTopic publishes each member's messages to all, with a serial number in front.
func newTopic() *websocket.Handler {
	var (
		topic  websocket.Topic
		mu     sync.Mutex
		serial int
	)
	return &websocket.Handler{
		Open: func(c *websocket.Conn) { c.Subscribe(&topic) },
		Message: func(_ *websocket.Conn, kind websocket.Kind, data []byte) {
			mu.Lock()
			defer mu.Unlock()
			serial++
			exitOn(topic.Publish(kind, fmt.Appendf(nil, "%d %s", serial, data)))
		},
	}
}

func (srv *server) upgradeTo(handler *websocket.Handler) web.Handler {
	handler.OnPanic = exitOnPanic
	config := websocket.Config{Deflate: true, PingAfter: srv.Interval / 15, PongTimeout: srv.timeout(), CloseTimeout: srv.timeout()}
	return func(w web.Writer, r web.Request) { websocket.Upgrade(w, r, handler, config) }
}
