package web

import (
	"bytes"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"example.com/eddy"
	"example.com/eddy/web/internal/http1"
)

// A Router gives each request to the handler whose pattern matches it, as [http.ServeMux] does. Its method Serve
// is a [Handler]. The zero value has no routes. Any goroutine may call its methods, at any time.
//
// A path with an empty segment, . or .. is redirected with 307 to its clean form, and so is one that lacks only
// the final slash of a pattern. A request that matches but for its method gets 405, with Allow.
type Router struct {
	// NotFound, if set before serving, takes the place of the 404. That includes CONNECT and OPTIONS *, which
	// have no path. A handler that is also to take the place of the 405 belongs at the pattern "/".
	NotFound Handler

	adding sync.Mutex
	table  atomic.Pointer[routeTable]
}

// A routeTable is replaced, and never changed.
type routeTable struct {
	all     []*route
	methods []string // that patterns name, with HEAD for GET; sorted
	byHost  map[string]*routeNode
	anyHost *routeNode
}

var noRoutes routeTable

func (router *Router) routes() *routeTable {
	if t := router.table.Load(); t != nil {
		return t
	}
	return &noRoutes
}

// Handle adds a route. The pattern is "[METHOD ][HOST]/[PATH]", as for [http.ServeMux]:
//
//	GET /items/{id}    one segment, which [Request.PathValue] returns; GET also serves HEAD
//	/files/{path...}   the rest of the path, for any method
//	/static/           the same, without a name
//	/{$}               only "/"
//	example.com/       only for that host, on any port
//
// Of the patterns that match a request, one with a host wins, and then the most specific. Handle panics if the
// pattern is malformed, or if it shares a request with an earlier one and neither would win.
func (router *Router) Handle(pattern string, handler Handler) {
	const call = "Router.Handle"
	p, err := parsePattern(pattern)
	if err != nil {
		misuse(call, fmt.Sprintf("pattern %q: %v", pattern, err))
	}
	if handler == nil {
		misuse(call, "the handler must not be nil")
	}
	router.adding.Lock()
	defer router.adding.Unlock()
	t := router.routes()
	for _, old := range t.all {
		if p.conflicts(&old.pattern) {
			misuse(call, fmt.Sprintf("pattern %q conflicts with %q: a request can match both, and neither is more specific", pattern, old.text))
		}
	}
	router.table.Store(t.with(&route{p, handler}))
}

func (t routeTable) with(r *route) *routeTable {
	t.all = append(t.all, r) // beyond what the old table shows
	if r.method != "" {
		t.methods = append(slices.Clone(t.methods), r.method)
		if r.method == http.MethodGet {
			t.methods = append(t.methods, http.MethodHead)
		}
		slices.Sort(t.methods)
		t.methods = slices.Compact(t.methods)
	}
	if r.host == "" {
		t.anyHost = t.anyHost.with(r, r.segments)
	} else {
		t.byHost = withEntry(t.byHost, r.host, t.byHost[r.host].with(r, r.segments))
	}
	return &t
}

// Serve calls the request's handler, or else answers it. A match allocates nothing.
func (router *Router) Serve(w Writer, r Request) {
	if r.Ended() {
		return
	}
	r.x.route.reset()
	head := r.head()
	if len(head.RawPath) == 0 || head.RawPath[0] != '/' {
		router.notFound(w, r)
		return
	}
	t, target, clean := router.routes(), pathOf(head), isClean(head.RawPath)
	if !clean {
		target = cleanedPath(head.RawPath)
	}
	trees := t.treesFor(head.Host)
	found, lacksSlash := trees.match(head.Method, target)
	switch {
	case lacksSlash:
		redirectToPath(w, r, string(target.raw)+"/")
	case !clean:
		redirectToPath(w, r, string(target.raw))
	case found != nil:
		r.x.route.pattern = &found.pattern
		eddy.MeterAs(r.Loop(), found.handler)
		found.handler(w, r)
	default:
		if allowed := trees.allowed(t.methods, target); allowed != "" {
			_ = w.SetHeader("Allow", allowed) // methods are tokens
			w.Text(http.StatusMethodNotAllowed, "Method Not Allowed\n")
		} else {
			router.notFound(w, r)
		}
	}
}

func (router *Router) notFound(w Writer, r Request) {
	if router.NotFound != nil {
		router.NotFound(w, r)
	} else {
		w.Text(http.StatusNotFound, "Not Found\n")
	}
}

// hostTrees are the routes for one host, and those for any.
type hostTrees struct{ own, common *routeNode }

func (t *routeTable) treesFor(host []byte) hostTrees {
	if t.byHost == nil {
		return hostTrees{nil, t.anyHost}
	}
	if colon := bytes.LastIndexByte(host, ':'); colon > bytes.LastIndexByte(host, ']') {
		host = host[:colon]
	}
	return hostTrees{t.byHost[string(bytes.Trim(host, "[]"))], t.anyHost}
}

func (t hostTrees) find(method string, path pathReader) (r *route, exact bool) {
	if r, exact = t.own.find(method, path); r == nil {
		r, exact = t.common.find(method, path)
	}
	return r, r != nil && exact
}

// match also reports whether the path would match exactly only with a slash at its end.
func (t hostTrees) match(method string, path pathReader) (r *route, lacksSlash bool) {
	r, exact := t.find(method, path)
	if !exact && path.raw[len(path.raw)-1] != '/' {
		path.addsSlash = true
		_, lacksSlash = t.find(method, path)
	}
	return r, lacksSlash
}

// allowed lists those of the methods with which the path would be served or redirected.
func (t hostTrees) allowed(methods []string, path pathReader) string {
	var allowed []string
	for _, method := range methods {
		if r, lacksSlash := t.match(method, path); r != nil || lacksSlash {
			allowed = append(allowed, method)
		}
	}
	return strings.Join(allowed, ", ")
}

func pathOf(head *http1.Head) pathReader { return pathReader{raw: head.RawPath, decoded: head.Path} }

func cleanedPath(raw []byte) pathReader {
	clean := []byte(path.Clean(string(raw)))
	if len(clean) > 1 && raw[len(raw)-1] == '/' {
		clean = append(clean, '/')
	}
	decoded, _ := http1.AppendUnescaped(nil, clean) // the parser has checked the escapes
	return pathReader{raw: clean, decoded: decoded}
}

// A browser would take a backslash for a slash, and so /\example.com for another site, and # for the path's end.
var pathEscaper = strings.NewReplacer(`\`, "%5C", "#", "%23")

func redirectToPath(w Writer, r Request, rawPath string) {
	location := pathEscaper.Replace(rawPath)
	if query := r.RawQuery(); query != "" {
		location += "?" + query
	}
	_ = w.SetHeader("Location", location) // a target has no control bytes
	w.Send(http.StatusTemporaryRedirect, "", nil)
}

// A routeMatch is what a router has found for a request.
type routeMatch struct{ pattern *pattern }

func (m *routeMatch) reset() { m.pattern = nil }

// PathValue returns what the wildcard called name has matched in the last [Router] that served the request, or ""
// if there is none. Its escapes are decoded, so it may hold any byte, a slash or ".." too.
func (r Request) PathValue(name string) string { return string(r.PeekPathValue(name)) }

// PeekPathValue is like PathValue, but lends the bytes.
func (r Request) PeekPathValue(name string) []byte {
	if !r.live() || r.x.route.pattern == nil {
		return nil
	}
	p, path := r.x.route.pattern, pathOf(&r.x.head)
	at := p.wildcard(name)
	if at < 0 {
		return nil
	}
	for range at {
		path.next()
	}
	if p.segments[at].kind == restSegments {
		return path.decoded[1:]
	}
	return path.next()
}

// copyRoute lets a handler of package net/http read the pattern and the values that a router has matched.
func (r Request) copyRoute(to *http.Request) {
	if p := r.x.route.pattern; p != nil {
		to.Pattern = p.text
		for _, s := range p.segments {
			if s.isNamed() {
				to.SetPathValue(s.text, r.PathValue(s.text))
			}
		}
	}
}
