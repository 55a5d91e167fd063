package web_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"testing"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/web"
)

// groupSite serves on three loops. Its stop function stops and closes them.
func groupSite(t *testing.T, handler web.Handler) (s *site, stop func()) {
	t.Helper()
	eddytest.CheckLeaks(t)
	g := assert.Must(eddy.NewGroup(3, eddy.Config{}))
	config := web.Config{OnPanic: func(p *eddy.PanicError) { t.Errorf("%v\n%s", p, p.Stack) }}
	s = &site{t: t, Server: assert.Must(web.ListenGroup(g, "tcp", "127.0.0.1:0", handler, config))}
	stopped := make(chan error)
	go func() { stopped <- g.Run(context.Background()) }()
	stop = sync.OnceFunc(func() {
		g.Stop()
		assert.OK(t, <-stopped)
		assert.OK(t, g.Close())
	})
	t.Cleanup(stop)
	return s, stop
}

func TestGroupGivesEachClientItsOwnReplies(t *testing.T) {
	noise := filesNoise(200_000)
	var router web.Router
	router.Handle("GET /files/", web.Files(filesRoot(t, map[string]string{"short": noise[:999], "long": noise}), web.FilesConfig{Prefix: "/files"}))
	router.Handle("PUT /mounted/{id}", web.Mount(http.HandlerFunc(func(w mountW, r mountR) {
		fmt.Fprint(w, r.PathValue("id"), string(assert.Must(io.ReadAll(r.Body))))
	})))
	router.Handle("GET /remote/{id}", func(w web.Writer, r web.Request) {
		remote, id := w.Remote(), r.PathValue("id")
		go func() {
			fmt.Fprint(remote, id, noise)
			remote.End()
		}()
	})
	router.Handle("GET /events/{id}", func(w web.Writer, r web.Request) {
		events := assert.Must(web.StartEvents(w, r, web.EventsConfig{}))
		assert.OK(t, events.Send(web.Event{Data: r.PathValue("id")}))
		events.End()
	})
	s, _ := groupSite(t, router.Serve)
	var clients sync.WaitGroup
	for client := range 9 {
		v := s.dial("")
		clients.Go(func() {
			for i := client * 5; i < client*5+5; i++ {
				id, from, body := fmt.Sprint(i), fmt.Sprintf("Range: bytes=%d-", i), noise[i:i*4000+i]
				router.Handle("/added/"+id, func(w web.Writer, _ web.Request) { w.Text(200, id) })
				v.send(request("PUT /mounted/"+id, fmt.Sprint("Content-Length: ", len(body))) + body + request("GET /files/short", from) +
					request("GET /files/long", from) + request("GET /remote/"+id) + request("GET /events/"+id) + request("GET /added/"+id))
				v.expect(200, id+body)
				v.expect(206, noise[i:999])
				v.expect(206, noise[i:])
				v.expect(200, id+noise)
				v.expect(200, "data: "+id+"\n\n")
				v.expect(200, id)
			}
		})
	}
	clients.Wait()
}

func TestGroupLeavesNoGoroutineWaiting(t *testing.T) {
	root, _ := filesHuge(t)
	waits := map[string]http.HandlerFunc{
		"/context": func(_ mountW, r mountR) { <-r.Context().Done() },
		"/read":    func(_ mountW, r mountR) { _, _ = io.ReadAll(r.Body) },
		"/write":   func(w mountW, _ mountR) { _ = remoteFlood(t, w) },
		"/f":       http.FileServer(http.Dir(root.Name())).ServeHTTP,
		"/hijack": func(w mountW, _ mountR) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				defer conn.Close()
				_, _ = io.ReadAll(conn)
			}
		},
	}
	for _, how := range []string{"clients leave", "shutdown", "close"} {
		t.Run(how, func(t *testing.T) {
			began, returned := make(chan bool, len(waits)), make(chan bool, len(waits))
			s, stop := groupSite(t, web.Mount(http.HandlerFunc(func(w mountW, r mountR) {
				defer func() { returned <- true }()
				began <- true
				waits[r.URL.Path](w, r)
			})))
			var visitors []*visitor
			for path := range waits {
				v := s.dial(request("GET "+path, "Content-Length: 1"))
				await(t, began)
				if path == "/write" || path == "/f" {
					assert.Must(v.in.Peek(4096))
				}
				visitors = append(visitors, v)
			}
			switch how {
			case "clients leave":
				for _, v := range visitors {
					v.Close()
				}
			case "shutdown":
				s.BeginShutdown(1, func(error) {})
			default:
				stop()
			}
			for range waits {
				await(t, returned)
			}
		})
	}
}
