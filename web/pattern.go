package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"example.com/eddy/web/internal/http1"
)

// A pattern is the set of requests that a route serves.
//
// Its path, like a request's, is a list of segments: one for each slash. So a path that ends in a slash has an
// empty last segment, and {$} is the literal for that.
type pattern struct {
	text         string
	method, host string // empty for any
	segments     []segment
}

type segment struct {
	kind segmentKind
	text string // a literal with its escapes decoded, or a wildcard's name
}

type segmentKind uint8

const (
	literal      segmentKind = iota
	oneSegment               // any that is not empty
	restSegments             // one or more, of any kind
)

func parsePattern(text string) (pattern, error) {
	p, hostAndPath := pattern{text: text}, text
	if i := strings.IndexAny(text, " \t"); i >= 0 {
		p.method, hostAndPath = text[:i], strings.TrimLeft(text[i:], " \t")
	}
	host, path, hasPath := strings.Cut(hostAndPath, "/")
	switch {
	case p.method != "" && !http1.IsToken(p.method):
		return p, errors.New("the method is not a token")
	case !hasPath || strings.Contains(host, "{"):
		return p, errors.New("the path must begin with a slash")
	case !isClean("/" + path):
		return p, errors.New("a path with an empty segment, . or .. can never match")
	}
	p.host = strings.Trim(host, "[]")
	parts := strings.Split(path, "/")
	for i, part := range parts {
		s, err := parseSegment(part)
		switch {
		case err != nil:
			return p, err
		case i < len(parts)-1 && (s.kind == restSegments || part == "{$}"):
			return p, fmt.Errorf("%s must come last", part)
		case s.kind != literal && p.wildcard(s.text) >= 0:
			return p, fmt.Errorf("two wildcards are called %s", s.text)
		}
		p.segments = append(p.segments, s)
	}
	return p, nil
}

func parseSegment(text string) (segment, error) {
	switch {
	case text == "":
		return segment{kind: restSegments}, nil
	case text == "{$}":
		return segment{kind: literal}, nil
	case !strings.Contains(text, "{"):
		if decoded, err := url.PathUnescape(text); err == nil { // or else its percent signs stand for themselves
			text = decoded
		}
		return segment{literal, text}, nil
	case text[0] != '{' || text[len(text)-1] != '}':
		return segment{}, fmt.Errorf("the wildcard in %s must be a whole segment", text)
	}
	s := segment{oneSegment, text[1 : len(text)-1]}
	if name, ok := strings.CutSuffix(s.text, "..."); ok {
		s = segment{restSegments, name}
	}
	if !isIdentifier(s.text) {
		return s, fmt.Errorf("the name in %s is not a Go identifier", text)
	}
	return s, nil
}

func isIdentifier(name string) bool {
	isOther := func(c rune) bool { return c != '_' && !unicode.In(c, unicode.Letter, unicode.Digit) }
	return name != "" && !strings.ContainsFunc(name, isOther) && strings.IndexFunc(name, unicode.IsDigit) != 0
}

func (s segment) isNamed() bool { return s.kind != literal && s.text != "" }

// wildcard returns the position of the segment with the given name, or -1.
func (p *pattern) wildcard(name string) int {
	return slices.IndexFunc(p.segments, func(s segment) bool { return s.isNamed() && s.text == name })
}

// conflicts reports whether some request matches both p and q, and neither of them is the more specific.
func (p *pattern) conflicts(q *pattern) bool {
	pCovers, qCovers := coversMethod(p.method, q.method), coversMethod(q.method, p.method)
	if p.host != q.host || !pCovers && !qCovers {
		return false
	}
	for i := range min(len(p.segments), len(q.segments)) {
		a, b := p.segments[i], q.segments[i]
		if !a.covers(b) && !b.covers(a) {
			return false
		}
		pCovers, qCovers = pCovers && a.covers(b), qCovers && b.covers(a)
		if a.kind == restSegments || b.kind == restSegments {
			return pCovers == qCovers
		}
	}
	return len(p.segments) == len(q.segments) && pCovers == qCovers
}

// coversMethod reports whether a pattern for one method takes every request that a pattern for the other does.
func coversMethod(method, other string) bool {
	return method == other || method == "" || method == http.MethodGet && other == http.MethodHead
}

// covers reports whether s matches all that other does.
func (s segment) covers(other segment) bool {
	switch s.kind {
	case literal:
		return s == other
	case oneSegment:
		return other.kind != restSegments && other.text != ""
	default:
		return true
	}
}

// isClean reports whether a path that begins with a slash has no segment . or .., and no empty one but the last.
func isClean[T http1.Text](path T) bool {
	for i := 1; i < len(path); i++ {
		if path[i] > '/' || path[i-1] != '/' {
			continue
		}
		end := i
		for end < len(path) && end < i+2 && path[end] == '.' {
			end++
		}
		if end == len(path) || path[end] == '/' {
			return false
		}
	}
	return true
}
