package http1

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
)

// Text is either form of it.
type Text interface{ ~string | ~[]byte }

const alphanumeric = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

var (
	tokenBytes = byteSet(alphanumeric + "!#$%&'*+-.^_`|~") // RFC 9110, 5.6.2
	hostBytes  = byteSet(alphanumeric + "-._~!$&'()*+,;=") // RFC 3986, 3.2.2, without the escapes
)

func byteSet(members string) (set [256]bool) {
	for _, c := range []byte(members) {
		set[c] = true
	}
	return set
}

// prefixIn returns how many of the first bytes of t are in set.
func prefixIn[T Text](t T, set *[256]bool) (n int) {
	for n < len(t) && set[t[n]] {
		n++
	}
	return n
}

// IsToken reports whether t may be a method or a field's name.
func IsToken[T Text](t T) bool { return len(t) > 0 && prefixIn(t, &tokenBytes) == len(t) }

// IsValue reports whether t may be sent as a field's value, and would be read back unchanged but for
// outer spaces and tabs.
func IsValue[T Text](t T) bool {
	for i := range len(t) {
		if isControl(t[i]) {
			return false
		}
	}
	return true
}

// IsTarget reports whether t may stand between the two spaces of a request line.
func IsTarget[T Text](t T) bool {
	for i := range len(t) {
		if t[i] <= ' ' || t[i] == 0x7f {
			return false
		}
	}
	return len(t) > 0
}

func isControl(c byte) bool { return c < ' ' && c != '\t' || c == 0x7f }

func isSpace(c byte) bool { return c == ' ' || c == '\t' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// indexControl returns the position of the first control byte other than tab, or len(p). One pass thus
// both finds the end of a line and checks it.
func indexControl(p []byte) (i int) {
	const ones = math.MaxUint64 / 0xff
	for last := len(p) - 8; i <= last; {
		// Subtracting sets the top bit of a byte that is below a space, or that was DEL before the XOR. A
		// borrow can also set it in later bytes, so only the first counts.
		word := binary.LittleEndian.Uint64(p[i : i+8 : i+8])
		found := ((word - ones*' ') | ((word ^ ones*0x7f) - ones)) &^ word & (ones * 0x80)
		if found == 0 {
			i += 8
			continue
		}
		if i += bits.TrailingZeros64(found) / 8; p[i] != '\t' {
			return i
		}
		i++
	}
	for i < len(p) && !isControl(p[i]) {
		i++
	}
	return i
}

// EqualFold reports whether a and b are the same but for the case of ASCII letters.
func EqualFold[T Text](a T, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(b) {
		if x, y := a[i], b[i]; x != y && (x|0x20 != y|0x20 || x|0x20 < 'a' || x|0x20 > 'z') {
			return false
		}
	}
	return true
}

// HasToken reports whether a list that is separated by commas has token, in any case.
func HasToken(list []byte, token string) bool {
	for len(list) > 0 {
		var item []byte
		if item, list = cutItem(list); EqualFold(item, token) {
			return true
		}
	}
	return false
}

// cutItem returns the first item of a list, without outer spaces.
func cutItem(list []byte) (item, rest []byte) {
	if comma := bytes.IndexByte(list, ','); comma >= 0 {
		return trim(list[:comma]), list[comma+1:]
	}
	return trim(list), nil
}

func trim(p []byte) []byte {
	for len(p) > 0 && isSpace(p[0]) {
		p = p[1:]
	}
	for len(p) > 0 && isSpace(p[len(p)-1]) {
		p = p[:len(p)-1]
	}
	return p
}

// parseDecimal accepts only digits, within 63 bits.
func parseDecimal(p []byte) (n int64, ok bool) {
	for _, c := range p {
		if !isDigit(c) || n > (math.MaxInt64-int64(c-'0'))/10 {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, len(p) > 0
}

func hexDigit(c byte) (value byte, ok bool) {
	if isDigit(c) {
		return c - '0', true
	}
	c |= 0x20
	return c - 'a' + 10, 'a' <= c && c <= 'f'
}

const escapeLen = len("%00")

// unescape decodes the percent escape with which p begins, if it does.
func unescape(p []byte) (c byte, ok bool) {
	if len(p) < escapeLen || p[0] != '%' {
		return 0, false
	}
	high, highOK := hexDigit(p[1])
	low, lowOK := hexDigit(p[2])
	return high<<4 | low, highOK && lowOK
}

// AppendUnescaped appends p with its percent escapes decoded. It reports false if one is bad.
func AppendUnescaped(dst, p []byte) ([]byte, bool) {
	for {
		i := bytes.IndexByte(p, '%')
		if i < 0 {
			return append(dst, p...), true
		}
		c, ok := unescape(p[i:])
		if !ok {
			return dst, false
		}
		dst, p = append(append(dst, p[:i]...), c), p[i+escapeLen:]
	}
}
