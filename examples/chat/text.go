package main

import (
	"bytes"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// escapes matches what arrow keys and colours put in a line. Without its ESC, the rest of such a
// sequence would be harmless but ugly.
var escapes = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]`)

// plainText returns line without anything that another's terminal would obey instead of showing. It
// reports false if line is not UTF-8 text. A NUL, other than telnet's after a CR, suggests UTF-16.
func plainText(line []byte) (string, bool) {
	text := strings.ReplaceAll(string(withoutTelnet(line)), "\r\x00", "\r")
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return "", false
	}
	text = strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r) && !unicode.Is(unicode.Zs, r): // tabs, and every kind of line break
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r), r == '\ufeff':
			return -1
		}
		return r
	}, escapes.ReplaceAllString(text, ""))
	return strings.TrimRight(text, " "), true
}

// Telnet's command bytes, from RFC 854. UTF-8 has no use for iac.
const (
	se   = 240
	sb   = 250
	will = 251
	dont = 254
	iac  = 255
)

// withoutTelnet removes the commands that a telnet client mixes into its text.
func withoutTelnet(line []byte) (text []byte) {
	for {
		before, command, _ := bytes.Cut(line, []byte{iac})
		text = append(text, before...)
		switch {
		case len(before) == len(line):
			return text
		case len(command) == 0 || command[0] < se || command[0] == iac: // no command, but a byte of text
			return append(text, iac)
		case command[0] == sb:
			_, line, _ = bytes.Cut(command, []byte{iac, se})
		case will <= command[0] && command[0] <= dont: // these name an option
			line = command[min(2, len(command)):]
		default:
			line = command[1:]
		}
	}
}
