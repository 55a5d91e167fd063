package web

import (
	"bytes"
	"maps"
	"slices"
)

type route struct {
	pattern
	handler Handler
}

// A routeNode holds the routes whose paths begin with the same segments. It never changes once a router has it,
// so that loops can read it without a lock.
type routeNode struct {
	routes    []*route // that have no more segments; each comes before those that cover its method
	literals  map[string]*routeNode
	one, rest *routeNode
}

// with returns a tree like n, which may be nil, that has r at the given segments.
func (n *routeNode) with(r *route, segments []segment) *routeNode {
	next := new(routeNode)
	if n != nil {
		*next = *n
	}
	if len(segments) == 0 {
		at := slices.IndexFunc(next.routes, func(old *route) bool { return coversMethod(old.method, r.method) })
		if at < 0 {
			at = len(next.routes)
		}
		next.routes = slices.Insert(slices.Clone(next.routes), at, r)
		return next
	}
	switch s, later := segments[0], segments[1:]; s.kind {
	case literal:
		next.literals = withEntry(next.literals, s.text, next.literals[s.text].with(r, later))
	case oneSegment:
		next.one = next.one.with(r, later)
	case restSegments:
		next.rest = next.rest.with(r, later)
	}
	return next
}

func withEntry(old map[string]*routeNode, key string, n *routeNode) map[string]*routeNode {
	next := make(map[string]*routeNode, len(old)+1)
	maps.Copy(next, old)
	next[key] = n
	return next
}

// find returns the most specific route that matches, or nil. That is the first it comes to, since no two routes
// conflict. The match is exact unless it has left text to a wildcard for the rest of the path.
func (n *routeNode) find(method string, path pathReader) (r *route, exact bool) {
	switch {
	case n == nil:
		return nil, false
	case path.done():
		return n.forMethod(method), true
	}
	text := path.next()
	if r, exact = n.literals[string(text)].find(method, path); r == nil && len(text) > 0 {
		r, exact = n.one.find(method, path)
	}
	if r == nil && n.rest != nil {
		return n.rest.forMethod(method), len(text) == 0
	}
	return r, exact
}

func (n *routeNode) forMethod(method string) *route {
	for _, r := range n.routes {
		if coversMethod(r.method, method) {
			return r
		}
	}
	return nil
}

// A pathReader yields the segments of a path. It finds their ends in the raw form, where an escaped slash is no
// separator, and takes their text from the decoded form.
type pathReader struct {
	raw, decoded []byte // each begins with a slash, or is empty
	addsSlash    bool   // it reads as if a slash followed
}

func (p *pathReader) done() bool { return len(p.raw) == 0 && !p.addsSlash }

func (p *pathReader) next() (text []byte) {
	if len(p.raw) == 0 {
		p.addsSlash = false
		return nil
	}
	rawEnd := 1
	for rawEnd < len(p.raw) && p.raw[rawEnd] != '/' {
		rawEnd++
	}
	end := rawEnd
	if len(p.decoded) < len(p.raw) {
		end -= 2 * bytes.Count(p.raw[:rawEnd], []byte("%"))
	}
	text, p.raw, p.decoded = p.decoded[1:end:end], p.raw[rawEnd:], p.decoded[end:]
	return text
}
