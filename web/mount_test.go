package web_test

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/testcert"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

type (
	mountW = http.ResponseWriter
	mountR = *http.Request
)

// A mountCase is a conversation that must go alike with net/http's server and with a mounted handler.
type mountCase struct {
	name    string
	handler http.HandlerFunc
	send    string         // by default a GET
	talk    func(*visitor) // by default it reads one reply, and finds out whether the connection persists
	want    string         // a part of the transcript, so that the two cannot just fail alike
}

// mountNotes is the transcript of what a handler has seen, which it finds in its context.
type mountNotes struct{}

func mountNote(r mountR, values ...any) {
	fmt.Fprintln(r.Context().Value(mountNotes{}).(io.Writer), values...)
}

func mountCompare(t *testing.T, cases []mountCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			eddytest.CheckLeaks(t)
			want := c.transcript(t, func(h http.Handler) net.Addr { return mountReference(t, h).Listener.Addr() })
			got := c.transcript(t, func(h http.Handler) net.Addr { return newSite(t, web.Mount(h), web.Config{}).Addr() })
			if got != want || !strings.Contains(got, c.want) {
				t.Errorf("got\n%s\nand from net/http\n%s\nwhich must hold %q", got, want, c.want)
			}
		})
	}
}

func mountReference(t *testing.T, h http.Handler) *httptest.Server {
	s := httptest.NewUnstartedServer(h)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Start()
	t.Cleanup(s.Close)
	return s
}

func (c mountCase) transcript(t *testing.T, serve func(http.Handler) net.Addr) string {
	var notes, seen strings.Builder
	returned := make(chan bool, 1)
	addr := serve(http.HandlerFunc(func(w mountW, r mountR) {
		if r.URL.Path != "/next" {
			defer func() { returned <- true }()
			*r = *r.WithContext(context.WithValue(r.Context(), mountNotes{}, &notes))
			c.handler(w, r)
		}
	}))
	conn := assert.Must(net.Dial("tcp", addr.String())).(*net.TCPConn)
	defer conn.Close()
	assert.OK(t, conn.SetDeadline(time.Now().Add(patience)))
	v := &visitor{conn, t, bufio.NewReader(conn)}
	v.send(cmp.Or(c.send, request("GET /")))
	if c.talk != nil {
		c.talk(v)
	} else if mountDescribe(&seen, v, strings.HasPrefix(c.send, "HEAD")) {
		fmt.Fprint(v, request("GET /next"))
		next, err := http.ReadResponse(v.in, nil)
		fmt.Fprintln(&seen, "persists:", err == nil && next.StatusCode == 200)
	}
	await(t, returned)
	return notes.String() + seen.String()
}

// mountDescribe reads a reply, with any interim ones, and reports whether it was whole.
func mountDescribe(to io.Writer, v *visitor, head bool) bool {
	for {
		r, err := http.ReadResponse(v.in, &http.Request{Method: map[bool]string{true: "HEAD", false: "GET"}[head]})
		if err != nil {
			fmt.Fprintln(to, "no reply; timed out:", os.IsTimeout(err))
			return false
		}
		body, err := io.ReadAll(r.Body)
		if r.Header.Get("Date") != "" {
			r.Header["Date"] = []string{fmt.Sprint(len(r.Header["Date"]))}
		}
		fmt.Fprintf(to, "%d %v length %d, close %t, body %.60q %x, error %v, trailer %v\n",
			r.StatusCode, r.Header, r.ContentLength, r.Close, body, sha256.Sum256(body), err, r.Trailer)
		if r.StatusCode >= 200 {
			return err == nil
		}
	}
}

// mountReply returns a handler that sets pairs of fields, and then writes a status and the pieces of a body.
// An empty piece is a flush.
func mountReply(fields []string, status int, pieces ...string) http.HandlerFunc {
	return func(w mountW, r mountR) {
		for i := 0; i < len(fields); i += 2 {
			if name, value := fields[i], fields[i+1]; value == "nil" {
				w.Header()[name] = nil
			} else {
				w.Header()[name] = append(w.Header()[name], value)
			}
		}
		w.WriteHeader(status)
		w.WriteHeader(500)
		w.Header().Set("Too-Late", "x")
		for _, piece := range pieces {
			if piece == "" {
				mountNote(r, http.NewResponseController(w).Flush())
			} else {
				n, err := w.Write([]byte(piece))
				mountNote(r, n, err)
			}
		}
	}
}

func TestMountRepliesAsNetHTTP(t *testing.T) {
	long, head, old := "<html>"+filesNoise(700_000), request("HEAD /"), "GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"
	length := func(n string) []string { return []string{"Content-Length", n} }
	mountCompare(t, []mountCase{
		{name: "nothing", handler: func(mountW, mountR) {}, want: "length 0"},
		{name: "sniffed", handler: mountReply(nil, 201, "<ht", "ml>"), want: "text/html"},
		{name: "longest with a length", handler: mountReply(nil, 200, long[:2000], long[:48]), want: "length 2048"},
		{name: "shortest in chunks", handler: mountReply(nil, 200, long[:1], long[1:2049]), want: "length -1"},
		{name: "long", handler: mountReply(nil, 200, long, "x", long), want: "text/html"},
		{name: "flushed", handler: mountReply(nil, 200, "a", "", "b"), want: "length -1"},
		{name: "flushed first", handler: mountReply(nil, 200, "", "<html>"), want: "map[Date:[1]]"},
		{name: "no type or date", handler: mountReply([]string{"Content-Type", "nil", "Date", "nil"}, 200, "a"), want: "map[Content-Length:[1]]"},
		{name: "own type and date", handler: mountReply([]string{"Content-Type", "a/b", "Date", "x"}, 200, "a"), want: "a/b"},
		{name: "encoded", handler: mountReply([]string{"Content-Encoding", "br"}, 200, "a"), want: "br"},
		{name: "odd fields", handler: mountReply([]string{"a b", "c", "d", "1\r\nE: 2", "F", "2", "F", " 1 "}, 999), want: "D:[1  E: 2] Date:[1] F:[2 1]"},
		{name: "declared", handler: mountReply(length("700006"), 200, long), want: "length 700006"},
		{name: "past its length", handler: mountReply(length("2"), 200, "a", "bc"), want: "unexpected EOF"},
		{name: "short of its length", handler: mountReply(length("2"), 200, "a"), want: "unexpected EOF"},
		{name: "asks for chunks", handler: mountReply([]string{"Transfer-Encoding", "chunked"}, 200, "a"), want: "length -1"},
		{name: "closes", handler: mountReply([]string{"Connection", "close"}, 200, "a"), want: "persists: false"},
		{name: "204", handler: mountReply(length("1"), 204, "a"), want: "does not allow body"},
		{name: "304", handler: mountReply([]string{"Content-Length", "1", "Content-Type", "a/b"}, 304, "a", ""), want: "map[Date:[1]]"},
		{name: "HEAD", send: head, handler: mountReply(nil, 200, "<html>"), want: "length 6"},
		{name: "HEAD with no body", send: head, handler: mountReply(nil, 200), want: "length -1"},
		{name: "HEAD with a length", send: head, handler: mountReply(length("9"), 200), want: "length 9"},
		{name: "long HEAD", send: head, handler: mountReply(nil, 200, long), want: "persists: true"},
		{name: "1.0", send: old, handler: mountReply(nil, 200, "a"), want: "persists: true"},
		{name: "long 1.0", send: old, handler: mountReply(nil, 200, long), want: "persists: false"},
		{name: "interim", want: "103 map[Link:[a]]", handler: func(w mountW, _ mountR) {
			w.Header().Set("Link", "a")
			w.Header().Set("Content-Length", "0")
			w.WriteHeader(103)
			w.Header().Add("Link", "b")
			w.WriteHeader(103)
		}},
		{name: "trailers", want: "trailer map[A:[1 2] B:[] C:[3]]", handler: func(w mountW, _ mountR) {
			w.Header().Set("Trailer", "a, B")
			assert.Must(io.WriteString(w, "body"))
			w.Header()["A"] = []string{"1", "2"}
			w.Header().Set(http.TrailerPrefix+"C", "3")
			w.Header().Set("D", "4")
		}},
		{name: "undeclared trailer", handler: mountReply([]string{http.TrailerPrefix + "A", "1"}, 200, "a"), want: "trailer map[A:[1]]"},
		{name: "abort", want: "no reply; timed out: false", handler: func(w mountW, _ mountR) {
			fmt.Fprint(w, "held")
			panic(http.ErrAbortHandler)
		}},
		{name: "abort midway", want: "unexpected EOF", handler: func(w mountW, r mountR) {
			mountReply(nil, 200, "a", "", "b")(w, r)
			panic(http.ErrAbortHandler)
		}},
		{name: "Goexit", want: "no reply; timed out: false", handler: func(mountW, mountR) { runtime.Goexit() }},
	})
}

func mountReadAll(_ mountW, r mountR) {
	mountNote(r, r.Method, r.URL, r.RequestURI, r.Host, r.Proto, r.Header, r.ContentLength, r.TransferEncoding, r.Close, r.Trailer, r.Body == http.NoBody)
	body, err := io.ReadAll(r.Body)
	mountNote(r, len(body), sha256.Sum256(body), err, r.Trailer)
}

func TestMountRequestsAsNetHTTP(t *testing.T) {
	const chunked, expect = "Transfer-Encoding: chunked", "Expect: 100-continue"
	form := "--b\r\nContent-Disposition: form-data; name=f; filename=n\r\n\r\ncontent\r\n--b--\r\n"
	mountCompare(t, []mountCase{
		{name: "plain", send: request("GET /a%2Fb?c=d", "x-y: 1", "X-Y: 2"), handler: mountReadAll, want: "X-Y:[1 2]"},
		{name: "absolute", send: request("GET http://other/a", "Connection: close"), handler: mountReadAll, want: " other "},
		{name: "long body", send: request("PUT /", "Content-Length: 900000") + filesNoise(900_000), handler: mountReadAll, want: "\n900000 "},
		{name: "trailers", send: request("PUT /", chunked, "Trailer: a, b") + "1\r\nx\r\n0\r\nA: 1\r\nC: 2\r\n\r\n", handler: mountReadAll, want: "map[A:[1] B:[] C:[2]]"},
		{name: "undeclared trailer", send: request("PUT /", chunked) + "0\r\nA: 1\r\n\r\n", handler: mountReadAll, want: "map[A:[1]]"},
		{name: "unread body", send: request("PUT /", "Content-Length: 3") + "abc", handler: mountReply(nil, 200), want: "persists: true"},
		{name: "closed body", send: request("PUT /", "Content-Length: 3") + "abc", want: "closed Body", handler: func(w mountW, r mountR) {
			r.Body.Close()
			mountReadAll(w, r)
		}},
		{name: "cut body", send: request("PUT /", "Content-Length: 3") + "ab", handler: mountReadAll, want: "unexpected EOF", talk: func(v *visitor) { assert.OK(t, v.CloseWrite()) }},
		{name: "continue", send: request("PUT /", expect, "Content-Length: 1"), handler: mountReadAll, want: "\n1 ", talk: func(v *visitor) {
			v.expect(100, "")
			v.send("x")
			v.expect(200, "")
		}},
		{name: "no continue", send: request("PUT /", expect, "Content-Length: 1"), handler: mountReply(nil, 403), want: "close true"},
		{name: "context", want: "true true <nil>", handler: func(_ mountW, r mountR) {
			_, server := r.Context().Value(http.ServerContextKey).(*http.Server)
			_, local := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
			mountNote(r, server, local, r.Context().Err(), r.TLS, strings.HasPrefix(r.RemoteAddr, "127.0.0.1:"))
		}},
		{name: "leaving", want: "true context canceled", talk: func(v *visitor) { v.Close() }, handler: func(w mountW, r mountR) {
			left := <-w.(http.CloseNotifier).CloseNotify() //nolint:staticcheck // frameworks still use it
			<-r.Context().Done()
			mountNote(r, left, r.Context().Err())
		}},
		{
			name: "form", want: "7 <nil>",
			send: request("POST /", "Content-Type: multipart/form-data; boundary=b", fmt.Sprint("Content-Length: ", len(form))) + form,
			handler: func(_ mountW, r mountR) {
				err := r.ParseMultipartForm(0)
				mountNote(r, r.MultipartForm.File["f"][0].Size, err)
			},
		},
	})
}

// mountEcho hijacks the connection, sends text, and returns one line.
func mountEcho(text string) http.HandlerFunc {
	return func(w mountW, r mountR) {
		conn, rw, err := http.NewResponseController(w).Hijack()
		if err != nil {
			panic(err)
		}
		defer conn.Close()
		fmt.Fprint(conn, text)
		line, _ := rw.ReadString('\n')
		_, err = w.Write([]byte("x"))
		if r.Context().Value(mountNotes{}) != nil {
			mountNote(r, err, r.Context().Err())
		}
		fmt.Fprint(rw, line)
		rw.Flush()
	}
}

const mountSwitch = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n"

var mountUpgrade = request("GET /", "Connection: Upgrade", "Upgrade: echo")

func mountTalkEcho(v *visitor) {
	assert.Equal(v.t, "Upgrade", v.expect(101, "").Header.Get("Upgrade"), "echo")
	v.send("line\n")
	assert.Equal(v.t, "echo", strings.HasSuffix(string(assert.Must(io.ReadAll(v.in))), "line\n"), true)
}

func TestMountControlsAsNetHTTP(t *testing.T) {
	soon := func() time.Time { return time.Now().Add(10 * time.Millisecond) }
	mountCompare(t, []mountCase{
		{name: "hijack", send: mountUpgrade, handler: mountEcho(mountSwitch), talk: mountTalkEcho, want: "hijacked <nil>"},
		{name: "hijack after 101", send: mountUpgrade, talk: mountTalkEcho, want: "hijacked <nil>", handler: func(w mountW, r mountR) {
			mountReply([]string{"Connection", "Upgrade", "Upgrade", "echo"}, 101)(w, r)
			mountEcho("")(w, r)
		}},
		{name: "hijack with input", send: request("PUT /", "Content-Length: 3") + "ab\n", handler: mountEcho(""), want: "hijacked", talk: func(v *visitor) {
			assert.Equal(v.t, "echo", string(assert.Must(io.ReadAll(v.in))), "ab\n")
		}},
		{name: "hijack inside a body", send: request("PUT /", "Content-Length: 9") + "ab\n", handler: mountEcho(""), want: "hijacked", talk: func(v *visitor) {
			assert.Equal(v.t, "echo", string(assert.Must(io.ReadAll(v.in))), "ab\n")
		}},
		{name: "full duplex", send: request("PUT /", "Content-Length: 2") + "a", want: "<nil>", handler: func(w mountW, r mountR) {
			mountNote(r, http.NewResponseController(w).EnableFullDuplex())
			for range 2 {
				assert.Must(io.CopyN(w, r.Body, 1))
				w.(http.Flusher).Flush()
			}
		}, talk: func(v *visitor) {
			body := bufio.NewReader(assert.Must(http.ReadResponse(v.in, nil)).Body)
			assert.Equal(v.t, "first", assert.Must(body.ReadByte()), 'a')
			v.send("b")
			assert.Equal(v.t, "rest", string(assert.Must(io.ReadAll(body))), "b")
		}},
		{name: "read deadline", send: request("PUT /", "Content-Length: 2"), want: "true context canceled", handler: func(w mountW, r mountR) {
			assert.OK(t, http.NewResponseController(w).SetReadDeadline(soon()))
			_, err := io.ReadAll(r.Body)
			mountNote(r, errors.Is(err, os.ErrDeadlineExceeded), r.Context().Err())
		}, talk: func(v *visitor) { assert.Equal(v.t, "closes", v.expect(200, "").Close, true) }},
		{name: "write deadline", want: "true context canceled", talk: func(*visitor) {}, handler: func(w mountW, r mountR) {
			assert.OK(t, http.NewResponseController(w).SetWriteDeadline(soon()))
			_, err := w.Write(make([]byte, 64<<20))
			mountNote(r, errors.Is(err, os.ErrDeadlineExceeded), r.Context().Err())
		}},
		{name: "past write deadline", want: "no reply; timed out: false", handler: func(w mountW, _ mountR) {
			assert.OK(t, http.NewResponseController(w).SetWriteDeadline(time.Unix(1, 0)))
		}},
		{name: "removed deadlines", send: request("PUT /", "Content-Length: 1") + "a", want: "\n1 ", handler: func(w mountW, r mountR) {
			for _, t := range []time.Time{time.Now().Add(time.Hour), {}} {
				mountNote(r, http.NewResponseController(w).SetReadDeadline(t), http.NewResponseController(w).SetWriteDeadline(t))
			}
			mountReadAll(w, r)
		}},
	})
}

func TestMountRunsTheStandardHandlers(t *testing.T) {
	root := filesRoot(t, map[string]string{"short.txt": "short", "long": filesNoise(2 << 20)})
	mux := http.NewServeMux()
	mux.Handle("GET /files/", http.StripPrefix("/files", http.FileServer(http.Dir(root.Name()))))
	mux.HandleFunc("GET /users/{id}", func(w mountW, r mountR) { fmt.Fprint(w, r.PathValue("id")) })
	proxy := func(upstream http.HandlerFunc) http.HandlerFunc {
		return func(w mountW, r mountR) {
			s := mountReference(t, upstream)
			defer s.Close()
			p := httputil.NewSingleHostReverseProxy(assert.Must(url.Parse(s.URL)))
			p.Transport, p.ErrorLog = s.Client().Transport, log.New(io.Discard, "", 0)
			// Otherwise net/http's server closes the body as the reply begins, and the transport, if it has yet
			// to read the body's end, drops the upstream connection.
			assert.OK(t, http.NewResponseController(w).EnableFullDuplex())
			p.ServeHTTP(w, r)
		}
	}
	mountCompare(t, []mountCase{
		{name: "wildcard", send: request("GET /users/a%2Fb"), handler: mux.ServeHTTP, want: `"a/b"`},
		{name: "405", send: request("PUT /users/a"), handler: mux.ServeHTTP, want: "405"},
		{name: "redirect", send: request("GET /files"), handler: mux.ServeHTTP, want: "Location:[/files/]"},
		{name: "listing", send: request("GET /files/"), handler: mux.ServeHTTP, want: "text/html"},
		{name: "short file", send: request("GET /files/short.txt"), handler: mux.ServeHTTP, want: `"short"`},
		{name: "long file", send: request("GET /files/long"), handler: mux.ServeHTTP, want: "length 2097152"},
		{name: "long range", send: request("GET /files/long", "Range: bytes=5-1000004"), handler: mux.ServeHTTP, want: "length 1000000"},
		{name: "proxy", send: request("PUT /", "Content-Length: 300000") + filesNoise(300_000), want: "trailer map[N:[300000]]", handler: proxy(func(w mountW, r mountR) {
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("Trailer", "N")
			assert.Must(w.Write(body))
			w.Header().Set("N", fmt.Sprint(len(body)))
		})},
		{name: "proxy of a cut reply", want: "unexpected EOF", handler: proxy(func(w mountW, _ mountR) {
			fmt.Fprint(w, "a")
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		})},
		{name: "proxy of an upgrade", send: mountUpgrade, handler: proxy(mountEcho(mountSwitch)), talk: func(v *visitor) {
			mountTalkEcho(v)
			v.Close()
		}},
	})
}

func TestMountShowsTLS(t *testing.T) {
	cert := testcert.New()
	s := newSite(t, web.Mount(http.HandlerFunc(func(w mountW, r mountR) {
		fmt.Fprint(w, r.TLS.HandshakeComplete, " ", r.TLS.ServerName)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})), web.Config{TLS: cert.Server()})
	client := http.Client{Transport: &http.Transport{TLSClientConfig: cert.Client()}, Timeout: patience}
	response := assert.Must(client.Get("https://" + s.Addr().String()))
	defer response.Body.Close()
	assert.Equal(t, "state", string(assert.Must(io.ReadAll(io.LimitReader(response.Body, 14)))), "true localhost")
}

func TestMountReportsPanics(t *testing.T) {
	panics := make(chan *eddy.PanicError, 1)
	s := newSite(t, web.Mount(http.HandlerFunc(func(w mountW, r mountR) {
		if r.URL.Path == "/midway" {
			w.(http.Flusher).Flush()
			panic("oops")
		}
		w.WriteHeader(42)
	})), web.Config{OnPanic: func(p *eddy.PanicError) { panics <- p }})
	s.dial(request("GET /")).expect(500, "the handler failed\n")
	assert.Equal(t, "the stack shows the handler", strings.Contains(string(await(t, panics).Stack), t.Name()), true)
	_, err := io.ReadAll(assert.Must(http.ReadResponse(s.dial(request("GET /midway")).in, nil)).Body)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Equal(t, "panic", await(t, panics).Value, "oops")
}

func TestMountKeepsAMiddlewaresFields(t *testing.T) {
	mounted := web.Mount(http.HandlerFunc(func(w mountW, r mountR) {
		if r.URL.RawQuery != "" {
			w.Header().Set("Content-Type", r.URL.RawQuery)
		}
		fmt.Fprint(w, "x")
	}))
	s := newSite(t, func(w web.Writer, r web.Request) {
		assert.OK(t, w.AddHeader("Content-Type", "a/b"))
		mounted(w, r)
	}, web.Config{})
	assert.Equal(t, "type", fmt.Sprint(s.dial(request("GET /")).expect(200, "x").Header["Content-Type"]), "[a/b]")
	assert.Equal(t, "type", fmt.Sprint(s.dial(request("GET /?c/d")).expect(200, "x").Header["Content-Type"]), "[c/d]")
}

func TestMountUnderARouter(t *testing.T) {
	mounted := web.Mount(http.HandlerFunc(func(w mountW, r mountR) {
		_, err := io.ReadAll(r.Body)
		fmt.Fprint(w, r.PathValue("id"), " ", err)
	}))
	var router web.Router
	router.Handle("GET /items/{id}", mounted)
	router.Handle("PUT /items/{id}", func(_ web.Writer, r web.Request) {
		r.Collect(func(w web.Writer, r web.Request, _ []byte) { mounted(w, r) })
	})
	v := newSite(t, router.Serve, web.Config{}).dial(request("GET /items/7") + request("PUT /items/8", "Content-Length: 1") + "a")
	v.expect(200, "7 <nil>")
	v.expect(200, "8 web: a middleware has taken the body")
	v.send(request("GET http://a%41/items/9"))
	response, _ := v.reply()
	assert.Equal(t, "status for a target that package net/url refuses", response.StatusCode, 400)
}

func TestMountAcceptsCONNECTWithoutFraming(t *testing.T) {
	v := newSite(t, web.Mount(http.HandlerFunc(func(w mountW, r mountR) {
		w.Header()["Date"] = nil
		w.WriteHeader(200)
		mountEcho("")(w, r)
	})), web.Config{}).dial(request("CONNECT test:1") + "line\n")
	assert.Equal(t, "reply", string(assert.Must(io.ReadAll(v.in))), "HTTP/1.1 200 OK\r\n\r\nline\n")
}

func TestMountedWriterAndBodyFailAfterTheHandler(t *testing.T) {
	late := make(chan func(), 1)
	s := newSite(t, web.Mount(http.HandlerFunc(func(w mountW, r mountR) {
		late <- func() {
			_, err := io.WriteString(w, "late")
			assert.ErrorIs(t, err, web.ErrEnded)
			_, err = r.Body.Read(make([]byte, 1))
			assert.ErrorIs(t, err, http.ErrBodyReadAfterClose)
			assert.ErrorIs(t, r.Context().Err(), context.Canceled)
		}
	})), web.Config{})
	v := s.dial(request("PUT /", "Content-Length: 1") + "a")
	v.expect(200, "")
	assert.OK(t, s.outcome().Err)
	await(t, late)()
	v.send(request("GET /"))
	v.expect(200, "")
}

// The connection is in memory, where no kernel hides how much the server holds.
func TestMountHoldsLittleForASlowClient(t *testing.T) {
	const size = 8 << 20
	copied := make(chan int64, 1)
	c := newWire(t, web.Mount(http.HandlerFunc(func(w mountW, r mountR) {
		w.Header().Set("Content-Length", fmt.Sprint(size))
		n, _ := io.Copy(w, r.Body)
		copied <- n
	})), web.Config{})
	received, most := 0, 0
	c.SetHandler(&stream.Handler{Data: func(s *stream.Stream, in stream.Input) {
		received += in.Discard(in.Len())
		s.Pause(stream.Reading)
	}})
	c.WriteString(request("PUT /", fmt.Sprint("Content-Length: ", size)))
	c.Write(make([]byte, size))
	for giveUp := time.Now().Add(patience); received < size && time.Now().Before(giveUp); {
		for range 20 {
			c.pass(0)
			runtime.Gosched()
		}
		most = max(most, size-c.Buffered()-received)
		c.Resume(stream.Reading)
	}
	assert.Equal(t, "copied", await(t, copied), size)
	if most > 1<<20 {
		t.Errorf("the server held %d bytes", most)
	}
}

func TestMountedFileFailsWhenTheClientLeaves(t *testing.T) {
	_, path := filesHuge(t)
	failed := make(chan error, 1)
	v := newSite(t, web.Mount(http.HandlerFunc(func(w mountW, _ mountR) {
		file := assert.Must(os.Open(path))
		defer file.Close()
		w.Header().Set("Content-Length", fmt.Sprint(64<<20))
		w.WriteHeader(200)
		_, err := io.CopyN(w, file, 64<<20)
		failed <- err
	})), web.Config{}).dial(request("GET /"))
	assert.Must(io.CopyN(io.Discard, v, 1000))
	v.Close()
	assert.Equal(t, "the copy fails", await(t, failed) != nil, true)
}

func TestMountKeepsNoGoroutineBetweenRequests(t *testing.T) {
	s := newSite(t, web.Mount(http.NotFoundHandler()), web.Config{})
	before := runtime.NumGoroutine()
	for range 20 {
		s.dial(request("GET /")).expect(404, "404 page not found\n")
	}
	assert.GoroutinesAtMost(t, before)
}

func TestMountStopsAProducerForHEADWhenTheClientLeaves(t *testing.T) {
	failed := make(chan error, 1)
	v := newSite(t, web.Mount(http.HandlerFunc(func(w mountW, _ mountR) { failed <- remoteFlood(t, w) })), web.Config{}).dial(request("HEAD /"))
	assert.Must(http.ReadResponse(v.in, &http.Request{Method: "HEAD"}))
	v.Close()
	assert.ErrorIs(t, await(t, failed), web.ErrEnded)
}

func TestMountAnnouncesTheCloseAfterALongUnreadBody(t *testing.T) {
	v := newSite(t, web.Mount(http.NotFoundHandler()), web.Config{}).dial(request("PUT /", "Content-Length: 900000"))
	assert.Equal(t, "closes", v.expect(404, "404 page not found\n").Close, true)
}

// Nothing else keeps this loop alive, since the server has read all that the client will send.
func TestMountKeepsItsLoopAlive(t *testing.T) {
	eddytest.CheckLeaks(t)
	loop := assert.Must(eddy.New(eddy.Config{}))
	defer loop.Close()
	var srv *stream.Server
	srv = assert.Must(web.Listen(loop, "tcp", "127.0.0.1:0", web.Mount(http.HandlerFunc(func(w mountW, r mountR) {
		assert.OK(t, srv.CloseListener())
		<-srv.ListenerClosed()
		<-r.Context().Done()
		for range 10 {
			assert.OK(t, loop.Remote().Call(t.Context(), func() {}))
		}
		fmt.Fprint(w, "late")
	})), web.Config{}))
	v := (&site{Server: srv, t: t}).dial(request("GET /"))
	assert.OK(t, v.CloseWrite())
	assert.OK(t, loop.Run(t.Context()))
	assert.OK(t, loop.Close())
	v.expect(200, "late")
}
