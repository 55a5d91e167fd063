package web

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"example.com/eddy/web/internal/http1"
)

// An origin is a scheme, and a host with any port as a URL has spelt them.
type origin struct {
	secure    bool
	authority string
}

func (o origin) scheme() string {
	if o.secure {
		return "https"
	}
	return "http"
}

// A requestHead is what a call knows of its request's head, besides the target and the caller's lines.
type requestHead struct {
	method   string
	origin   origin
	badURL   string // what an error may show of one that was refused
	userAuth string // from the URL
	cookie   string // the caller's, if it is to be joined with those of a jar
	upgrade  string // the protocols that are asked for

	// Among the caller's lines.
	hasHost, hasAgent, hasAuth bool
	hasCoding                  bool // so the client is not to ask for one
	expectsContinue, saysClose bool

	verbatim bool // it is a reverse proxy's: nothing is added to it or decoded, and no redirect is followed
}

func (x *call) url() string {
	if x.origin.authority == "" {
		return x.badURL
	}
	return x.origin.scheme() + "://" + x.origin.authority + string(x.target)
}

func (x *call) isIdempotent() bool {
	switch x.method {
	case http.MethodGet, http.MethodHead, http.MethodPut, http.MethodDelete, http.MethodOptions, http.MethodTrace:
		return true
	}
	return false
}

func (x *call) asksForGzip() bool { return !x.hasCoding && !x.verbatim && x.method != http.MethodHead }

func (x *call) setRequest(req *ClientRequest) error {
	x.method = cmp.Or(req.Method, http.MethodGet)
	if err := x.setURL(req.URL); err != nil {
		return err
	}
	if !http1.IsToken(x.method) || x.method == http.MethodConnect {
		return fmt.Errorf("%w method %q", ErrInvalid, x.method)
	}
	if len(req.Header) == 0 {
		return nil
	}
	names := x.set.names[:0]
	for name := range req.Header {
		names = append(names, name)
	}
	slices.Sort(names)
	x.set.names = names
	for _, name := range names {
		for _, value := range req.Header[name] {
			if err := addRequestField(x, name, value); err != nil {
				return err
			}
		}
	}
	return nil
}

var (
	errURLScheme = fmt.Errorf("%w URL: it does not begin with http:// or https://", ErrInvalid)
	errURLHost   = fmt.Errorf("%w URL: it has no host in ASCII, or a bad user or port", ErrInvalid)
	errURLTarget = fmt.Errorf("%w URL: it has a space or a control byte", ErrInvalid)
	errHostField = fmt.Errorf("%w Host: it is not one field with a host in ASCII and perhaps a port", ErrInvalid)
)

// splitURL allocates only if there is a user, unlike [url.Parse], and leaves the target's bytes as they are. The
// target may lack its first slash.
func splitURL(raw string) (o origin, userAuth, target string, err error) {
	scheme, rest, _ := strings.Cut(raw, "://")
	if o.secure = http1.EqualFold(scheme, "https"); !o.secure && !http1.EqualFold(scheme, "http") {
		return o, "", "", errURLScheme
	}
	o.authority, _, _ = strings.Cut(rest, "#")
	if end := strings.IndexAny(o.authority, "/?"); end >= 0 {
		o.authority, target = o.authority[:end], o.authority[end:]
	}
	if at := strings.LastIndexByte(o.authority, '@'); at >= 0 {
		parsed, err := url.Parse("//" + o.authority)
		if err != nil {
			return o, "", "", errURLHost
		}
		o.authority, userAuth = o.authority[at+1:], basicAuth(parsed.User)
	}
	switch {
	case !http1.IsHost([]byte(o.authority), false):
		err = errURLHost
	case target != "" && !http1.IsTarget(target):
		err = errURLTarget
	}
	return o, userAuth, target, err
}

func basicAuth(user *url.Userinfo) string {
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}

func (x *call) setURL(raw string) error {
	o, userAuth, target, err := splitURL(raw)
	if err != nil {
		x.origin, x.badURL = origin{}, raw[strings.LastIndexByte(raw, '@')+1:] // a password may be anywhere before that
		return err
	}
	x.origin, x.userAuth, x.target = o, userAuth, x.target[:0]
	if !strings.HasPrefix(target, "/") {
		x.target = append(x.target, '/')
	}
	x.target = append(x.target, target...)
	return nil
}

func addRequestField[N, V http1.Text](x *call, name N, value V) error {
	if err := checkField(name, value); err != nil {
		return err
	}
	switch {
	case http1.EqualFold(name, "Host"):
		if x.hasHost || !http1.IsHost([]byte(value), false) {
			return errHostField
		}
		x.hasHost = true
	case http1.EqualFold(name, "User-Agent"):
		x.hasAgent = true
	case http1.EqualFold(name, "Authorization"):
		x.hasAuth = true
	case http1.EqualFold(name, "Accept-Encoding"), http1.EqualFold(name, "Range"):
		x.hasCoding = true
	case http1.EqualFold(name, "Expect"):
		x.expectsContinue = x.expectsContinue || http1.HasToken([]byte(value), "100-continue")
	case http1.EqualFold(name, "Connection"):
		x.saysClose = x.saysClose || http1.HasToken([]byte(value), "close")
	case http1.EqualFold(name, "Upgrade"):
		x.upgrade += "," + string(value)
	case http1.EqualFold(name, "Cookie") && x.client.config.Jar != nil:
		x.cookie = strings.TrimPrefix(x.cookie+"; "+string(value), "; ")
		return nil
	}
	x.fields = http1.AppendField(x.fields, name, value)
	return nil
}

// appendLinesExcept appends the field lines that have none of the given names. dst may be lines[:0].
func appendLinesExcept(dst, lines []byte, names ...string) []byte {
	for line := range bytes.Lines(lines) {
		if !isOneOf(line[:bytes.IndexByte(line, ':')], names) {
			dst = append(dst, line...)
		}
	}
	return dst
}

func isOneOf(name []byte, names []string) bool {
	for _, one := range names {
		if len(one) == len(name) && http1.EqualFold(name, one) {
			return true
		}
	}
	return false
}

func (x *call) sendHead() {
	head := x.appendHead(x.set.scratch[:0])
	if x.stage == callEnded { // the jar has cancelled it
		return
	}
	x.stage, x.sentHead, x.awaitsContinue = callReadsHead, true, x.expectsContinue && x.length != 0
	x.sendBody(head)
}

func (x *call) appendHead(head []byte) []byte {
	p := x.conn.pool
	viaProxy := p.proxy != nil && !p.key.tunnel
	head = append(append(head, x.method...), ' ')
	if viaProxy {
		head = append(append(head, "http://"...), x.origin.authority...)
	}
	head = append(append(head, x.target...), " HTTP/1.1\r\n"...)
	if !x.hasHost {
		head = http1.AppendField(head, "Host", x.origin.authority)
	}
	switch {
	case viaProxy && p.proxy.User != nil:
		head = p.appendProxyAuth(head)
		fallthrough
	case p.proxy != nil && p.key.tunnel:
		head = appendLinesExcept(head, x.fields, "Proxy-Authorization")
	default:
		head = append(head, x.fields...)
	}
	if !x.hasAgent && !x.verbatim {
		head = append(head, "User-Agent: eddy\r\n"...)
	}
	if x.asksForGzip() {
		head = append(head, "Accept-Encoding: gzip\r\n"...)
	}
	if x.userAuth != "" && !x.hasAuth {
		head = http1.AppendField(head, "Authorization", x.userAuth)
	}
	if x.client.config.Jar != nil {
		head = x.appendCookies(head)
	}
	if x.length != 0 || x.method == http.MethodPost || x.method == http.MethodPut || x.method == http.MethodPatch {
		head = http1.AppendFraming(head, x.length)
	}
	return append(head, "\r\n"...)
}

// parsedURL is for the jar and for redirects. A path that package net/url refuses is taken literally.
func (x *call) parsedURL() *url.URL {
	parsed, err := url.Parse(x.url())
	if err != nil {
		path, query, _ := strings.Cut(string(x.target), "?")
		return &url.URL{Scheme: x.origin.scheme(), Host: x.origin.authority, Path: path, RawQuery: query}
	}
	return parsed
}

func (x *call) appendCookies(head []byte) []byte {
	joined := http.Request{Header: http.Header{"Cookie": {x.cookie}}}
	for _, cookie := range x.client.config.Jar.Cookies(x.parsedURL()) {
		if http1.IsToken(cookie.Name) { // AddCookie cleans only the value of control bytes
			joined.AddCookie(cookie)
		}
	}
	if value := joined.Header.Get("Cookie"); value != "" {
		return http1.AppendField(head, "Cookie", value)
	}
	return head
}
