package main

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"example.com/eddy"
	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

const plainText = "text/plain"

func httpRows() (rows []row) {
	for _, size := range []int{1 << 10, 1 << 20} {
		body := text(size)
		rows = append(rows, replyRow("http/reply/", body, nil, nil), replyRow("https/reply/", body, serverTLS, clientTLS),
			collectRow(body, false), collectRow(body, true), bodyStreamRow(body), remoteReplyRow(body), mountRow(body), proxyRow(body))
	}
	return append(rows, sharedReplyRow(1<<20), chunksRow(64), chunksRow(16<<10), filesRow(1000, 2<<10), filesRow(4, 1<<20), eventsRow(64), eventsRow(4<<10), routerRow())
}

func webServer(config *tls.Config, handler web.Handler) server {
	return func(t *trial) string {
		return t.serveLoop(eddy.Config{}, func(loop *eddy.Loop) (*stream.Server, error) {
			return web.Listen(loop, "tcp", anyPort, handler, web.Config{TLS: config})
		})
	}
}

func httpServer(config *tls.Config, handler http.HandlerFunc) server {
	return func(t *trial) string {
		listener, srv := assert.Must(net.Listen("tcp", anyPort)), closeAtEnd(t, &http.Server{Handler: handler})
		if config != nil {
			listener = tls.NewListener(listener, config)
		}
		go func() { want(srv.Serve(listener), http.ErrServerClosed) }()
		return listener.Addr().String()
	}
}

func get(path string) []byte { return []byte("GET " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\n") }

func post(body []byte, chunked bool) []byte {
	var request bytes.Buffer
	r := assert.Must(http.NewRequest(http.MethodPost, "http://localhost/", bytes.NewReader(body)))
	if chunked {
		r.ContentLength, r.Body = -1, io.NopCloser(bufio.NewReader(struct{ io.Reader }{r.Body}))
	}
	must(r.Write(&request))
	return request.Bytes()
}

// requesting returns a client of 8 connections that sends the requests in turn, and expects one body for all.
func requesting(config *tls.Config, body []byte, requests ...[]byte) client {
	return func(t *trial, address string) func(int) {
		first := 0
		return shareOut(8, func() func() {
			conn := t.dial(address, config)
			r, bodies, next := bufio.NewReader(conn), newChecker(body), first
			first += len(requests) / 8
			return func() {
				assert.Must(conn.Write(requests[next%len(requests)]))
				next++
				response := readHead(r)
				bodies.expect(response.Body, 1)
				want(assert.Must(io.Copy(io.Discard, response.Body)), 0)
			}
		})
	}
}

func readHead(r *bufio.Reader) *http.Response {
	response := assert.Must(http.ReadResponse(r, nil))
	want(response.StatusCode, http.StatusOK)
	return response
}

func sending(body []byte) web.Handler {
	return func(w web.Writer, _ web.Request) { w.Send(http.StatusOK, plainText, body) }
}

func writing(body []byte) http.HandlerFunc {
	length := strconv.Itoa(len(body))
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", plainText)
		w.Header().Set("Content-Length", length)
		assert.Must(w.Write(body))
	}
}

func replyRow(name string, body []byte, server, client *tls.Config) row {
	return requesting(client, body, get("/")).versus(name+sizeName(len(body)), "net/http",
		webServer(server, sending(body)), httpServer(server, writing(body)))
}

// sharedReplyRow sends a large body without the copy that Send makes.
func sharedReplyRow(size int) row {
	body := text(size)
	var shared buffer.Buffer
	shared.AppendRef(body, nil)
	ours := webServer(nil, func(w web.Writer, _ web.Request) {
		must(w.AddHeader("Content-Type", plainText))
		must(w.Start(http.StatusOK, int64(size)))
		must(w.WriteShared(&shared))
		w.End()
	})
	return requesting(nil, body, get("/")).versus("http/reply-shared/"+sizeName(size), "net/http", ours, httpServer(nil, writing(body)))
}

func collectRow(body []byte, chunked bool) row {
	name := "http/collect/"
	if chunked {
		name = "http/collect-chunked/"
	}
	collected := func(w web.Writer, _ web.Request, got []byte) {
		wantBytes(got, body)
		w.Send(http.StatusOK, plainText, receipt)
	}
	answer := writing(receipt)
	return requesting(nil, receipt, post(body, chunked)).versus(name+sizeName(len(body)), "`io.ReadAll`",
		webServer(nil, func(_ web.Writer, r web.Request) { r.Collect(collected) }),
		httpServer(nil, func(w http.ResponseWriter, r *http.Request) {
			wantBytes(assert.Must(io.ReadAll(r.Body)), body)
			answer(w, r)
		}))
}

// checkingBody reads a request's body as it arrives, and then replies.
func checkingBody(body, reply []byte) http.HandlerFunc {
	answer, fresh := writing(reply), newChecker(body)
	return func(w http.ResponseWriter, r *http.Request) {
		got := *fresh
		want(assert.Must(io.CopyBuffer(&got, r.Body, make([]byte, min(len(body), 32<<10)))), int64(len(body)))
		answer(w, r)
	}
}

func bodyStreamRow(body []byte) row {
	fresh := newChecker(body)
	ours := webServer(nil, func(w web.Writer, r web.Request) {
		got := *fresh
		r.Stream(func(piece []byte) { assert.Must(got.Write(piece)) }, func() {
			want(got.total, len(body))
			w.Send(http.StatusOK, plainText, receipt)
		})
	})
	return requesting(nil, receipt, post(body, false)).versus("http/upload/"+sizeName(len(body)), "`io.Copy`",
		ours, httpServer(nil, checkingBody(body, receipt)))
}

func remoteReplyRow(body []byte) row {
	ours := webServer(nil, func(w web.Writer, _ web.Request) {
		remote := w.Remote()
		go remote.Send(http.StatusOK, plainText, body)
	})
	return requesting(nil, body, get("/")).versus("http/remote/"+sizeName(len(body)), "net/http", ours, httpServer(nil, writing(body)))
}

func mountRow(body []byte) row {
	handler := checkingBody(body, body)
	return requesting(nil, body, post(body, false)).versus("http/mount/"+sizeName(len(body)), "net/http",
		webServer(nil, web.Mount(handler)), httpServer(nil, handler))
}

func proxyRow(body []byte) row {
	ours := func(t *trial) string {
		return webServer(nil, assert.Must(web.ReverseProxy("http://"+t.origin(), web.ProxyConfig{})))(t)
	}
	theirs := func(t *trial) string {
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: t.origin()})
		proxy.Transport = t.newTransport(nil)
		return httpServer(nil, proxy.ServeHTTP)(t)
	}
	r := requesting(nil, body, get("/")).versus("http/proxy/"+sizeName(len(body)), "`httputil.ReverseProxy`", ours, theirs)
	r.origin = httpServer(nil, writing(body))
	return r
}

// paced calls write n times at the pace of the client, and then end.
func paced(w web.Writer, n int, write, end func()) {
	produce := func() {
		for ; n > 0 && !w.Full(); n-- {
			write()
		}
		if n == 0 {
			n--
			end()
		}
	}
	w.OnDrained(produce)
	produce()
}

// streaming returns a client that asks for a count of units, as the query, and gets them in one reply.
func streaming(unit []byte) client {
	return func(t *trial, address string) func(int) {
		conn := t.dial(address, nil)
		r, units := bufio.NewReaderSize(conn, 64<<10), newChecker(unit)
		return func(n int) {
			assert.Must(conn.Write(get("/?" + strconv.Itoa(n))))
			response := readHead(r)
			units.expect(response.Body, n)
			want(assert.Must(io.Copy(io.Discard, response.Body)), 0)
		}
	}
}

func chunksRow(size int) row {
	unit := text(size)
	ours := webServer(nil, func(w web.Writer, r web.Request) {
		paced(w, assert.Must(strconv.Atoi(r.RawQuery())), func() { w.Write(unit) }, func() { w.End() })
	})
	theirs := httpServer(nil, func(w http.ResponseWriter, r *http.Request) {
		for range assert.Must(strconv.Atoi(r.URL.RawQuery)) {
			assert.Must(w.Write(unit))
		}
	})
	return streaming(unit).versus("http/write/"+sizeName(size), "net/http", ours, theirs)
}

func eventsRow(size int) row {
	event := web.Event{Name: "update", Data: string(text(size))}
	write := func(w io.Writer) { assert.Must(fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event.Name, event.Data)) }
	ours := webServer(nil, func(w web.Writer, r web.Request) {
		n := assert.Must(strconv.Atoi(r.RawQuery()))
		events := assert.Must(web.StartEvents(w, r, web.EventsConfig{}))
		paced(w, n, func() { must(events.Send(event)) }, events.End)
	})
	theirs := httpServer(nil, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for range assert.Must(strconv.Atoi(r.URL.RawQuery)) {
			write(w)
			w.(http.Flusher).Flush()
		}
	})
	var unit bytes.Buffer
	write(&unit)
	return streaming(unit.Bytes()).versus("http/events/"+sizeName(size), "`fmt.Fprintf` and `Flush`", ours, theirs)
}

// filesRow serves so many different files in turn.
func filesRow(count, size int) row {
	content := text(size)
	requests := make([][]byte, count)
	for i := range requests {
		requests[i] = get(fmt.Sprintf("/assets/%d.txt", i))
	}
	open := func(t *trial) *os.Root {
		dir := t.tempDir()
		must(os.Mkdir(filepath.Join(dir, "assets"), 0o700))
		for i := range count {
			must(os.WriteFile(filepath.Join(dir, "assets", strconv.Itoa(i)+".txt"), content, 0o600))
		}
		return closeAtEnd(t, assert.Must(os.OpenRoot(dir)))
	}
	return requesting(nil, content, requests...).versus("http/files/"+sizeName(size), "`http.FileServerFS`",
		func(t *trial) string { return webServer(nil, web.Files(open(t), web.FilesConfig{}))(t) },
		func(t *trial) string { return httpServer(nil, http.FileServerFS(open(t).FS()).ServeHTTP)(t) })
}

// routerRow routes one request again and again among 200 patterns, with no I/O.
func routerRow() row {
	var router web.Router
	mux := http.NewServeMux()
	for i := range 40 {
		for _, pattern := range []string{"GET @", "POST @", "GET @/{id}", "DELETE @/{id}", "GET @/{id}/notes/{x}"} {
			pattern = strings.Replace(pattern, "@", "/api/things"+strconv.Itoa(i), 1)
			router.Handle(pattern, func(_ web.Writer, r web.Request) { want(string(r.PeekPathValue("x")) == "678", true) })
			mux.HandleFunc(pattern, func(_ http.ResponseWriter, r *http.Request) { want(r.PathValue("x"), "678") })
		}
	}
	routing := client(func(t *trial, address string) func(int) {
		conn := t.dial(address, nil)
		r := bufio.NewReader(conn)
		return func(n int) {
			assert.Must(conn.Write(get("/api/things27/12345/notes/678?" + strconv.Itoa(n))))
			must(readHead(r).Body.Close())
		}
	})
	ours := webServer(nil, func(w web.Writer, r web.Request) {
		for range assert.Must(strconv.Atoi(r.RawQuery())) {
			router.Serve(w, r)
		}
		w.End()
	})
	theirs := httpServer(nil, func(w http.ResponseWriter, r *http.Request) {
		for range assert.Must(strconv.Atoi(r.URL.RawQuery)) {
			mux.ServeHTTP(w, r)
		}
	})
	return routing.versus("http/router", "`http.ServeMux`", ours, theirs)
}
