package http1

import (
	"bytes"
	"net/http"
	"net/netip"
	"slices"
)

var (
	errNoHost = malformed("HTTP/1.1 needs a Host field")
	errHost   = malformed("Host is not one field with a host and perhaps a port")
	errTarget = malformed("the target is not a path or an absolute URL without user info")
	errTunnel = malformed("the target of CONNECT is not a host and a port")
	errEscape = malformed("a bad percent escape in the path")

	schemeBytes = byteSet(alphanumeric + "+-.")
)

// parseTarget takes the four forms of RFC 9112, 3.2.
func (h *Head) parseTarget(known *knownFields) error {
	switch {
	case known.hosts == 0 && !h.HTTP10:
		return errNoHost
	case known.hosts > 1 || len(known.host) > 0 && !IsHost(known.host, false):
		return errHost
	}
	h.Target, h.Host = slices.Clip(h.text[len(h.Method)+1:h.targetEnd]), known.host
	rest := h.Target
	switch {
	case h.Method == http.MethodConnect:
		if h.Host = rest; !IsHost(rest, true) {
			return errTunnel
		}
		return nil
	case rest[0] == '/', h.Method == http.MethodOptions && string(rest) == "*":
	default:
		var ok bool
		if h.Host, rest, ok = cutAuthority(rest); !ok {
			return errTarget
		}
	}
	h.RawPath = rest
	if i := bytes.IndexByte(rest, '?'); i >= 0 {
		h.RawPath, h.Query = rest[:i:i], rest[i+1:]
	}
	if len(h.RawPath) == 0 {
		h.RawPath = []byte("/")
	}
	return h.decodePath()
}

// cutAuthority splits an absolute URL after its host and port.
func cutAuthority(url []byte) (host, rest []byte, ok bool) {
	rest, ok = bytes.CutPrefix(url[prefixIn(url, &schemeBytes):], []byte("://"))
	end := bytes.IndexAny(rest, "/?")
	if end < 0 {
		end = len(rest)
	}
	first := url[0] | 0x20
	return rest[:end:end], rest[end:], ok && 'a' <= first && first <= 'z' && IsHost(rest[:end], false)
}

func (h *Head) decodePath() error {
	if h.Path = h.RawPath; bytes.IndexByte(h.RawPath, '%') < 0 {
		return nil
	}
	start := len(h.text)
	var ok bool
	if h.text, ok = AppendUnescaped(h.text, h.RawPath); !ok {
		return errEscape
	}
	h.Path = slices.Clip(h.text[start:])
	return nil
}

// IsHost reports whether p is a name or an address in ASCII, with a port if one is needed.
func IsHost(p []byte, needsPort bool) bool {
	end := prefixIn(p, &hostBytes)
	if len(p) > 0 && p[0] == '[' {
		end = bytes.IndexByte(p, ']') + 1
		if ip, err := netip.ParseAddr(string(p[1:max(end-1, 1)])); err != nil || !ip.Is6() || prefixIn(ip.Zone(), &hostBytes) < len(ip.Zone()) {
			return false
		}
	}
	switch port := p[end:]; {
	case end == 0:
		return false
	case len(port) == 0 || string(port) == ":":
		return !needsPort
	default:
		number, ok := parseDecimal(port[1:])
		return port[0] == ':' && ok && number < 1<<16
	}
}
