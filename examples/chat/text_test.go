package main

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

const refused = "(refused)"

var texts = map[string]string{
	"  héllo, 世界 👩\u200d💻\u00a0!":                 "  héllo, 世界 👩\u200d💻\u00a0!",
	"\ufeffsaved on Windows \t":                   "saved on Windows",
	"a\tb\rc\r\x00d\u2028e\u0085f":                "a b c d e f",
	"\x1b[1;31mred\x1b[0m\x1b[A":                  "red",
	"\x1b]0;title\a\x1b\x1b[A[2J":                 "]0;title[2J",
	"a\b\x7f\u009b\u202eb":                        "ab",
	"\xff\xfb\x18\xff\xfe\"a\xff\xf4b":            "ab",
	"a\xff\xfa\x1f\x00P\x00\x18\xff\xf0b\xff\xfd": "ab",
	"caf\xe9":            refused,
	"a\xff\xffb":         refused,
	"L'Ha\xff-les-Roses": refused,
	"a\xff":              refused,
	"\xff\xfeU\x00T\x00F\x00-\x001\x006\x00\r\x00": refused,
}

func TestPlainText(t *testing.T) {
	for line, want := range texts {
		got, ok := plainText([]byte(line))
		if !ok {
			got = refused
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func FuzzPlainText(f *testing.F) {
	for line := range texts {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		if text, _ := plainText(line); !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			t.Errorf("%q was passed on as %q", line, text)
		}
	})
}
