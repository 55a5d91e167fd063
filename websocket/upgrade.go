package websocket

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"example.com/eddy/web"
	"example.com/eddy/websocket/internal/wire"
)

// The fields of a handshake.
const (
	keyField        = "Sec-WebSocket-Key"
	acceptField     = "Sec-WebSocket-Accept"
	versionField    = "Sec-WebSocket-Version"
	protocolField   = "Sec-WebSocket-Protocol"
	extensionsField = "Sec-WebSocket-Extensions"

	version = "13"
)

// Upgrade accepts a request for a WebSocket, with any fields that were added to w, and returns the connection. No callback
// runs before the current one has returned, so there is time for [SetValue]. When the server shuts down, the connection is
// closed with [GoingAway].
//
// If it fails, the request has been answered. For [ErrHandshake] that is with 400, or 426 for another version of the
// protocol, or 403 for another site: see [Config.AllowOrigin]. For [ErrInvalid] it is with 500.
func Upgrade(w web.Writer, r web.Request, handler *Handler, config Config) (*Conn, error) {
	set, err := newSettings("Upgrade", handler, &config)
	if err != nil {
		w.Abort(err)
		return nil, err
	}
	if r.Ended() {
		return nil, web.ErrEnded
	}
	header := r.Header()
	accept, hasKey := wire.Accept(onlyValue(header, keyField))
	switch {
	case r.Method() != http.MethodGet || r.Proto() != "HTTP/1.1" || r.ContentLength() != 0:
		return nil, refuse(w, http.StatusBadRequest, "the request is not a GET of HTTP/1.1 without a body")
	case !hasUpgradeTokens(header):
		return nil, refuse(w, http.StatusBadRequest, "the request does not ask to upgrade to websocket")
	case string(onlyValue(header, versionField)) != version:
		_, _ = w.AddHeader(versionField, version), w.AddHeader("Upgrade", "websocket")
		return nil, refuse(w, http.StatusUpgradeRequired, "the version is not 13")
	case !hasKey:
		return nil, refuse(w, http.StatusBadRequest, "the request does not have one key of 16 bytes")
	case !allowsOrigin(r, config.AllowOrigin):
		detail := fmt.Sprintf("%.200q at Host %.200q, see Config.AllowOrigin", header.Get("Origin"), r.Host()) // not for the reply
		return nil, fmt.Errorf("%w: %s", refuse(w, http.StatusForbidden, "the Origin is another site"), detail)
	}

	var extension string
	if config.Deflate {
		eachElement(header, extensionsField, func(offer []byte) { extension = cmp.Or(extension, wire.AnswerDeflate(offer)) })
	}
	set.subprotocol = chooseSubprotocol(header, config.Subprotocols)
	set.rules.Masked, set.rules.Deflate = true, extension != ""

	// If the reply has started these fail, and so does the upgrade.
	_ = w.AddHeader(acceptField, string(accept[:]))
	if set.subprotocol != "" {
		_ = w.SetHeader(protocolField, set.subprotocol)
	}
	if extension != "" {
		_ = w.SetHeader(extensionsField, extension)
	}
	s, err := w.Upgrade("websocket")
	if err != nil {
		w.Abort(err)
		return nil, err
	}
	return newConn(s, set), nil
}

func refuse(w web.Writer, status int, cause string) error {
	_ = w.AddHeader("Connection", "close")
	w.Text(status, "bad WebSocket handshake: "+cause+"\n")
	return badHandshake(cause)
}

func badHandshake(cause string) error { return fmt.Errorf("%w: %s", ErrHandshake, cause) }

func hasUpgradeTokens(h web.Header) bool {
	return h.HasToken("Upgrade", "websocket") && h.HasToken("Connection", "upgrade")
}

// eachValue is like [web.Header.Values], without the garbage that would count in the memory of every connection.
func eachValue(h web.Header, name string, fn func(value []byte)) {
	for field, value := range h.All() {
		if len(field) == len(name) && strings.EqualFold(string(field), name) {
			fn(value)
		}
	}
}

func eachElement(h web.Header, name string, fn func(element []byte)) {
	eachValue(h, name, func(value []byte) {
		for len(value) > 0 {
			var element []byte
			if element, value = wire.NextElement(value); len(element) > 0 {
				fn(element)
			}
		}
	})
}

// onlyValue returns nil for a field that is missing or repeated.
func onlyValue(h web.Header, name string) (only []byte) {
	count := 0
	eachValue(h, name, func(value []byte) { only, count = value, count+1 })
	if count != 1 {
		return nil
	}
	return only
}

func chooseSubprotocol(h web.Header, known []string) string {
	best := len(known)
	eachElement(h, protocolField, func(offer []byte) {
		if i := slices.Index(known[:best], string(offer)); i >= 0 {
			best = i
		}
	})
	if best == len(known) {
		return ""
	}
	return known[best]
}

func allowsOrigin(r web.Request, allowOther func(string) bool) bool {
	allowed := true
	eachValue(r.Header(), "Origin", func(origin []byte) {
		allowed = allowed && (isSameHost(origin, r.Host()) || allowOther != nil && allowOther(string(origin)))
	})
	return allowed
}

// isSameHost compares hosts and ports. It cannot compare schemes, for a proxy may have taken TLS off.
func isSameHost(origin []byte, host string) bool {
	scheme, authority, _ := bytes.Cut(origin, []byte("://"))
	var usualPort string
	switch strings.ToLower(string(scheme)) {
	case "http", "ws":
		usualPort = ":80"
	case "https", "wss":
		usualPort = ":443"
	default:
		return false
	}
	a, b := strings.TrimSuffix(string(authority), usualPort), strings.TrimSuffix(host, usualPort)
	return len(a) == len(b) && strings.EqualFold(a, b) // a host is ASCII, and nothing else of its length folds to it
}
