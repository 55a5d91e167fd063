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
	case known.hosts > 1 || !h.isHostField(known.host):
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
		h.text = append(h.text, '/')
		h.RawPath = slices.Clip(h.text[len(h.text)-1:])
	}
	return h.decodePath()
}

// isHostField remembers the last IPv6 address that passed, because to check one allocates.
func (h *Head) isHostField(value []byte) bool {
	if len(value) == 0 || string(value) == h.checkedHost {
		return true
	}
	ok := IsHost(value, false)
	if ok && value[0] == '[' && len(value) <= maxCheckedHost {
		h.checkedHost = string(value)
	}
	return ok
}

const maxCheckedHost = 128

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
	end := nameLen(p)
	if end == 0 {
		end = ipLiteralLen(p)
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

// nameLen returns how many of the first bytes of p are a reg-name of RFC 3986, 3.2.2.
func nameLen(p []byte) (n int) {
	for {
		n += prefixIn(p[n:], &hostBytes)
		if _, ok := unescape(p[n:]); !ok {
			return n
		}
		n += escapeLen
	}
}

// ipLiteralLen returns the length of the IPv6 address in brackets with which p begins, or zero.
func ipLiteralLen(p []byte) int {
	end := bytes.IndexByte(p, ']')
	if end < 0 || p[0] != '[' {
		return 0
	}
	if ip, err := netip.ParseAddr(string(p[1:end])); err != nil || !ip.Is6() || prefixIn(ip.Zone(), &hostBytes) < len(ip.Zone()) {
		return 0
	}
	return end + 1
}
