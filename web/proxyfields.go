package web

import (
	"bytes"
	"net"

	"example.com/eddy/stream/tlsstream"
	"example.com/eddy/web/internal/http1"
)

var (
	// hopFields concern one connection: RFC 9110, 7.6.1.
	hopFields = []string{
		"Connection", "Content-Length", "Transfer-Encoding", "Keep-Alive", "TE", "Upgrade", "HTTP2-Settings",
		"Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization",
	}

	// proxySetFields are those of a request for which the proxy answers. Proxy is one because a CGI program
	// would get it as the variable HTTP_PROXY.
	proxySetFields = []string{
		"Host", "Expect", "Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP", "Proxy",
	}
)

// withHyphens returns a name as those servers see it that do not tell underscores from hyphens.
func withHyphens(name []byte) []byte {
	if bytes.IndexByte(name, '_') < 0 {
		return name
	}
	return bytes.ReplaceAll(name, []byte("_"), []byte("-"))
}

func isSetByProxy(name []byte) bool { return isOneOf(withHyphens(name), proxySetFields) }

// eachEndToEndField calls fn for those of fields that a proxy passes on. They are head, or its message's trailers.
func eachEndToEndField(fields, head Header, fn func(name, value []byte)) {
	if fields.live().Len() == 0 {
		return
	}
	var listed map[string]bool // in lower case
	for value := range head.each("Connection") {
		if http1.EqualFold(value, "keep-alive") {
			continue
		}
		if listed == nil {
			listed = map[string]bool{}
		}
		for name := range bytes.SplitSeq(bytes.ToLower(value), []byte(",")) {
			listed[string(bytes.TrimSpace(name))] = true
		}
	}
	for name, value := range fields.All() {
		if !isOneOf(withHyphens(name), hopFields) && (listed == nil || !listed[string(bytes.ToLower(name))]) {
			fn(name, value)
		}
	}
}

// The names and values that the proxy adds, ready for a function that takes bytes.
var (
	hostName, teName, trailersValue = []byte("Host"), []byte("TE"), []byte("trailers")
	connectionName, upgradeName     = []byte("Connection"), []byte("Upgrade")
	forwardedForName                = []byte("X-Forwarded-For")
	forwardedHostName               = []byte("X-Forwarded-Host")
	forwardedProtoName, httpsValue  = []byte("X-Forwarded-Proto"), []byte("https")
)

// eachUpstreamField calls fn for each field that r is to have upstream.
func eachUpstreamField(r Request, fn func(name, value []byte)) {
	head, header := r.head(), r.Header()
	if len(head.Host) > 0 {
		fn(hostName, head.Host)
		fn(forwardedHostName, head.Host)
	}
	eachEndToEndField(header, header, func(name, value []byte) {
		if !isSetByProxy(name) {
			fn(name, value)
		}
	})
	if addr, ok := r.RemoteAddr().(*net.TCPAddr); ok {
		set := callSets.Get(r.Loop())
		set.scratch = addr.AddrPort().Addr().Unmap().WithZone("").AppendTo(set.scratch[:0])
		fn(forwardedForName, set.scratch)
	}
	if tlsstream.Of(r.x.conn.s) != nil {
		fn(forwardedProtoName, httpsValue)
	} else {
		fn(forwardedProtoName, httpsValue[:len("http")])
	}
	if header.HasToken("TE", "trailers") {
		fn(teName, trailersValue)
		fn(connectionName, teName)
	}
	// After a switch to h2c the client could make any request upstream, past the handlers in front of the proxy.
	if head.Upgrade && head.Length == 0 && !header.HasToken("Upgrade", "h2c") {
		fn(connectionName, upgradeName)
		for protocols := range header.each("Upgrade") {
			fn(upgradeName, protocols)
		}
	}
}
