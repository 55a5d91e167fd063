package web_test

import (
	"bufio"
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"example.com/eddy"
	"example.com/eddy/eddytest"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

// routeReport is what a test's route answers: its pattern, and the values of the wildcards x, y and z.
func routeReport(pattern string, pathValue func(string) string) string {
	report := pattern
	for _, name := range []string{"x", "y", "z", ""} {
		if value := pathValue(name); value != "" {
			report += " " + name + "=" + value
		}
	}
	return report
}

func routeReporter(pattern string) web.Handler {
	return func(w web.Writer, r web.Request) {
		assert.Must(0, w.AddHeader("Route", routeReport(pattern, r.PathValue)))
		w.End()
	}
}

func routerOf(patterns ...string) *web.Router {
	router := new(web.Router)
	for _, pattern := range patterns {
		router.Handle(pattern, routeReporter(pattern))
	}
	return router
}

// routeResult is the route's report, or else the status with any Location or Allow.
func routeResult(response *http.Response) string {
	h := response.Header
	return cmp.Or(h.Get("Route"), strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", h.Get("Location"), h.Get("Allow"))))
}

func routeRequest(methodAndTarget, host string) string {
	return methodAndTarget + " HTTP/1.1\r\nHost: " + host + "\r\n\r\n"
}

func (c *wire) routeOf(request string) string {
	return routeResult(assert.Must(http.ReadResponse(bufio.NewReader(strings.NewReader(c.ask(request))), nil)))
}

func TestRouterMatches(t *testing.T) {
	c := newWire(t, routerOf("/{$}", "GET /items/{x}", "HEAD /items/new", "PUT /items/{x}", "GET /items/all", "/files/{x...}",
		"POST /tree/", "POST /tree/a/{x}/{y}", "/a%2Fb/100%", "GET\t /.well-known/...", "b.test/", "[::1]/six", "c.test/{x}/{$}").Serve, web.Config{})
	for target, want := range map[string]string{
		"GET /":                    "/{$}",
		"GET /items/7?q":           "GET /items/{x} x=7",
		"HEAD /items/7":            "GET /items/{x} x=7",
		"HEAD /items/new":          "HEAD /items/new",
		"GET /items/%61ll":         "GET /items/all",
		"PUT /items/all":           "PUT /items/{x} x=all",
		"GET /items/%2F":           "GET /items/{x} x=/",
		"GET /items/%2e%2e":        "GET /items/{x} x=..",
		"GET /files/":              "/files/{x...}",
		"GET /%66iles/a%2520/b/":   "/files/{x...} x=a%20/b/",
		"POST /tree/a/b%2Fc/d%20":  "POST /tree/a/{x}/{y} x=b/c y=d",
		"POST /tree/a/b":           "POST /tree/",
		"GET /a%2fb/100%25":        "/a%2Fb/100%",
		"GET /.well-known/...":     "GET\t /.well-known/...",
		"GET http://b.test:80/x/y": "b.test/",
		"GET http://[::1]/six":     "[::1]/six",
		"GET http://[::1]:80/six":  "[::1]/six",

		"GET /items/":      "404",
		"GET /Items/7":     "404",
		"GET /a/b/100%25":  "404",
		"GET /%2F":         "404",
		"GET /six":         "404",
		"OPTIONS *":        "404",
		"DELETE /items/7":  "405 GET, HEAD, PUT",
		"GET /tree":        "405 POST",
		"POST /tree?a=%zz": "307 /tree/?a=%zz",

		"GET //files":                     "307 /files/",
		"GET /x/../items/./a%20b":         "307 /items/a%20b",
		"GET /nowhere//":                  "307 /nowhere/",
		"GET /..":                         "307 /",
		"GET //other.test":                "307 /other.test",
		`GET /./\other.test#`:             "307 /%5Cother.test%23",
		"GET http://c.test/%2Fother.test": "307 /%2Fother.test/",
		`GET http://c.test/\other.test?a`: "307 /%5Cother.test/?a",
	} {
		assert.Equal(t, target, c.routeOf(request(target)), want)
	}
}

func TestRouterPanicsForABadPatternOrAConflict(t *testing.T) {
	for cause, patterns := range map[string][]string{
		"must begin with a slash": {"", "a", "GET", "GET ", "{x}/a"},
		"not a token":             {"G(T /", "/a b"},
		"can never match":         {"//", "GET /a//b", "/./", "/a/.."},
		"must come last":          {"/{$}/", "/{x...}/a"},
		"whole segment":           {"/{", "/a{x}", "/{x}a"},
		"not a Go identifier":     {"/{}", "/{...}", "/{1x}", "/{x-y}", "/{x}{y}", "/{$...}"},
		"two wildcards":           {"/{x}/{x}", "/{x}/{x...}"},
		`conflicts with "GET /a/`: {"GET /a/{y}", "GET /%61/{x}", "GET /{x}/b", "/a/b", "HEAD /a/"},
	} {
		for _, pattern := range patterns {
			assert.Panics(t, cause, func() { routerOf("GET /a/{x}", pattern) })
		}
	}
	assert.Panics(t, "Router.Handle: the handler must not be nil", func() { new(web.Router).Handle("/", nil) })
}

func TestRouterAgreesWithServeMux(t *testing.T) {
	var router *web.Router
	c := newWire(t, func(w web.Writer, r web.Request) { router.Serve(w, r) }, web.Config{})
	panics := func(fn func()) (panicked bool) {
		defer func() { panicked = recover() != nil }()
		fn()
		return false
	}
	seen := map[string]int{}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		path := func(segments ...string) (text string) {
			for range random.IntN(4) {
				text += "/" + pick(segments...)
			}
			return text
		}
		router = new(web.Router)
		mux, patterns := http.NewServeMux(), []string{}
		for range 1 + random.IntN(20) {
			pattern := pick("", "", "GET ", "GET ", "HEAD ", "POST ") + pick("", "", "", "h") +
				path("a", "a", "b", "%61", "a%2Fb", "{x}", "{y}", "{_é1}") + pick("", "", "/", "/{$}", "/{z...}", "/{z}", "/{$}/a")
			refused := panics(func() {
				mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
					w.Header().Set("Route", routeReport(pattern, r.PathValue))
				})
			})
			if panics(func() { router.Handle(pattern, routeReporter(pattern)) }) != refused {
				t.Fatalf("%q after %q: only one has panicked; ServeMux: %v", pattern, patterns, refused)
			}
			if !refused {
				patterns = append(patterns, pattern)
			}
			seen[fmt.Sprint("refused ", refused)]++
		}
		for range 40 {
			target := path("a", "a", "a", "b", "b", "c", "%62", "a%2fb", "%2e", "...", pick("", ".", "..")) + pick("/", "/a", "/b", "/a?q=/")
			text := routeRequest(pick("GET ", "HEAD ", "POST ", "PUT ")+target, pick("h", "h:80", "other"))
			recorder := httptest.NewRecorder()
			mux.ServeHTTP(recorder, assert.Must(http.ReadRequest(bufio.NewReader(strings.NewReader(text)))))
			got, want := c.routeOf(text), routeResult(recorder.Result())
			if recorder.Code == http.StatusTemporaryRedirect && strings.Contains(target, "%") {
				got, want = got[:3], want[:3] // ServeMux escapes the path again, or decodes it
			}
			if got != want {
				t.Fatalf("%q among %q: got %q, and from ServeMux %q", text, patterns, got, want)
			}
			seen[fmt.Sprint(recorder.Code)]++
		}
	}
	for _, kind := range []string{"refused true", "refused false", "200", "307", "404", "405"} {
		if seen[kind] < 200 {
			t.Errorf("too few cases of %s: %v", kind, seen)
		}
	}
}

func TestRouterLeavesTheRestToAnotherHandler(t *testing.T) {
	router := routerOf("GET /a")
	router.NotFound = routeReporter("other")
	c := newWire(t, router.Serve, web.Config{})
	assert.Equal(t, "another path", c.routeOf(request("GET /b")), "other")
	assert.Equal(t, "another method", c.routeOf(request("PUT /a")), "405 GET, HEAD")
	router.Handle("/", routeReporter("/"))
	assert.Equal(t, "another method, with a route for all", c.routeOf(request("PUT /a")), "/")
	assert.Equal(t, "no path", c.routeOf(request("CONNECT a:1")), "other")
}

func TestRoutesMoveFromAMountedMuxOneAtATime(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /items/{y}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Route", routeReport(r.Pattern, r.PathValue))
	})
	router := routerOf("GET /items/{x}")
	router.Handle("/", web.Mount(mux))
	v := newSite(t, router.Serve, web.Config{}).dial("")
	for target, want := range map[string]string{"GET /items/1": "GET /items/{x} x=1", "POST /items/2": "POST /items/{y} y=2", "GET /b": "404"} {
		v.send(request(target))
		response, _ := v.reply()
		assert.Equal(t, target, routeResult(response), want)
	}
}

func TestPathValuesAreThoseOfTheLastRouterAndEndWithTheRequest(t *testing.T) {
	var kept web.Request
	outer, inner := new(web.Router), routerOf("/{y}/b")
	inner.NotFound = routeReporter("none")
	outer.Handle("/{x}/", inner.Serve)
	outer.Handle("/later/{x}", func(_ web.Writer, r web.Request) { kept = r })
	var reply web.Writer
	c := newWire(t, func(w web.Writer, r web.Request) {
		assert.Equal(t, "the value before routing", r.PathValue("x"), "")
		reply = w
		outer.Serve(w, r)
	}, web.Config{})
	assert.Equal(t, "a match inside", c.routeOf(request("GET /a/b")), "/{y}/b y=a")
	assert.Equal(t, "no match inside", c.routeOf(request("GET /a/c")), "none")

	c.expect(request("GET /later/first"), "")
	first := kept
	assert.Equal(t, "the value after the handler", string(first.PeekPathValue("x")), "first")
	reply.End()
	c.ask(request("GET /later/second"))
	inner.Serve(reply, first)
	assert.Equal(t, "the value after the end", first.PathValue("x"), "")
	assert.Equal(t, "the next request's value", kept.PathValue("x"), "second")
}

func TestACloneHasThePatternAndThePathValues(t *testing.T) {
	var router web.Router
	var clone *http.Request
	router.Handle("GET /{x}/y/{z...}", func(_ web.Writer, r web.Request) { clone = assert.Must(r.Clone(nil)) })
	newWire(t, router.Serve, web.Config{}).ask(request("GET /a%20b/y/c/d"))
	assert.Equal(t, "the route", routeReport(clone.Pattern, clone.PathValue), "GET /{x}/y/{z...} x=a b z=c/d")
}

func TestRouterServesManyLoopsWhileRoutesAreAdded(t *testing.T) {
	router := routerOf("/{x}/{y}")
	sites := []*site{newSite(t, router.Serve, web.Config{}), newSite(t, router.Serve, web.Config{})}
	var clients sync.WaitGroup
	for i, s := range sites {
		v := s.dial("")
		clients.Go(func() {
			for j := range 50 {
				pattern := fmt.Sprintf("GET /%d-%d/{x}", i, j)
				router.Handle(pattern, routeReporter(pattern))
				v.send(request(fmt.Sprintf("GET /%d-%d/v", i, j)))
				response, _ := v.reply()
				assert.Equal(t, "the route", routeResult(response), pattern+" x=v")
			}
		})
	}
	clients.Wait()
}

// routerPatterns returns 200, as of a large program.
func routerPatterns() (patterns []string) {
	for i := range 40 {
		patterns = append(patterns, strings.Split(strings.ReplaceAll(
			"GET @,POST @,GET @/{id},DELETE @/{id},GET @/{id}/notes/{x}", "@", fmt.Sprint("/api/things", i)), ",")...)
	}
	return patterns
}

// withRouterRequest runs fn inside a request for target, with a function that routes it among 200 patterns and
// returns the value of x.
func withRouterRequest(t testing.TB, target string, fn func(route func() []byte)) {
	var router web.Router
	var value []byte
	for _, pattern := range append(routerPatterns(), "other.test/", "/.files/{x...}") {
		router.Handle(pattern, func(_ web.Writer, r web.Request) { value = r.PeekPathValue("x") })
	}
	loop := eddytest.NewLoop(t, eddy.Config{})
	client, server, err := stream.Pair(loop, stream.Config{})
	assert.OK(t, err)
	assert.Must(web.Acceptor(func(w web.Writer, r web.Request) {
		fn(func() []byte {
			router.Serve(w, r)
			return value
		})
		client.Abort(nil)
		server.Abort(nil)
	}, web.Config{OnPanic: func(p *eddy.PanicError) { t.Error(p) }}))(server)
	client.WriteString(request("GET " + target))
	assert.OK(t, loop.Run(t.Context()))
}

func TestAMatchAllocatesNothing(t *testing.T) {
	long := strings.Repeat("a", 100)
	for target, want := range map[string]string{"/api/things7/1/notes/2": "2", "/%61pi/things7/" + long + "/notes/%20" + long: " " + long, "/.files/a/b": "a/b"} {
		var got string
		withRouterRequest(t, target, func(route func() []byte) {
			got = string(route())
			assert.Equal(t, "allocations for "+target, testing.AllocsPerRun(10, func() { route() }), 0)
		})
		assert.Equal(t, "the value", got, want)
	}
}
