package main

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// transcript parses input as a client does when it arrives in pieces. It returns a line for each
// command and error.
func transcript(t *testing.T, input string, piece int) (lines []string) {
	var p parser
	var in []byte
	for piece := range slices.Chunk([]byte(input), piece) {
		for in = append(in, piece...); len(in) > p.longerThan; {
			words, n, err := p.parse(in, nil)
			switch {
			case err != nil && strings.ContainsAny(err.Error(), "\r\n"):
				t.Fatalf("the error %q would break its line", err)
			case err != nil && n == 0:
				return append(lines, "fatal")
			case err != nil:
				lines = append(lines, "error")
			case len(words) > 0:
				lines = append(lines, fmt.Sprintf("%q", words))
				if in[0] == '*' && string(in[:n]) != array(texts(words)...) {
					t.Fatalf("%q was read as %q", in[:n], words)
				}
			}
			in = in[n:]
		}
	}
	return lines
}

func texts(words [][]byte) (texts []string) {
	for _, word := range words {
		texts = append(texts, string(word))
	}
	return texts
}

var transcripts = map[string]string{
	"*2\r\n$3\r\nGET\r\n$0\r\n\r\n*0\r\nPING\n": `["GET" ""] ["PING"]`,
	"*1\r\n$4\r\n\r\n\r\n\r\n*1\r\n$1\r\na\r":   `["\r\n\r\n"]`,
	"\n \t\r\n  a\tb  \r\nunfinished":           `["a" "b"]`,
	`"a b" 'c d' "" it's` + "\n":                `["a b" "c d" "" "it's"]`,
	`"\x00\xFf\n\"\\\q\xg0" '\'\n'` + "\n":      `["\x00\xff\n\"\\qxg0" "'\\n"]`,
	"\"a\n'a'b\n\"a\\\nnext\n":                  `error error error ["next"]`,
	"\ufeffé\u00a0à\n":                          `["é\u00a0à"]`,
	"a\rb\nP\x00I\x00\n":                        `error error`,
	"*\r\n":                                     `fatal`,
	"*1\n":                                      `fatal`,
	"*1\rx":                                     `fatal`,
	"*-1\r\n":                                   `fatal`,
	"*01":                                       `fatal`,
	"*65536\r\n$16777216\r\n":                   ``,
	"*65537":                                    `fatal`,
	"*1\r\n$16777217":                           `fatal`,
	"*1\r\n:1\r\n":                              `fatal`,
	"*1\r\n$1\r\nab\r\n":                        `fatal`,
}

func TestParser(t *testing.T) {
	for input, want := range transcripts {
		if got := strings.Join(transcript(t, input, len(input)), " "); got != want {
			t.Errorf("%q: got %s, want %s", input, got, want)
		}
	}
}

// Starting afresh at each byte would take billions of steps here, and so outlast any test.
func TestATrickleTakesLinearTime(t *testing.T) {
	if got := transcript(t, array(make([]string, maxArgs)...), 1); len(got) != 1 || strings.Count(got[0], `""`) != maxArgs {
		t.Errorf("got %.40q", got)
	}
}

func FuzzParser(f *testing.F) {
	for input := range transcripts {
		f.Add(input, uint8(0))
		f.Add(input, uint8(4))
	}
	f.Fuzz(func(t *testing.T, input string, pieceLess1 uint8) {
		whole, split := transcript(t, input, len(input)+1), transcript(t, input, int(pieceLess1)+1)
		if !slices.Equal(whole, split) {
			t.Errorf("whole it is %q, but in pieces %q", whole, split)
		}

		// Any bytes can be a word, in an array or typed.
		var typed bytes.Buffer
		word := input[:min(len(input), 1000)]
		for _, b := range []byte(word) {
			fmt.Fprintf(&typed, `\x%02x`, b)
		}
		want := fmt.Sprintf("[%q]", word)
		if got := transcript(t, array(word)+`"`+typed.String()+"\"\n", int(pieceLess1)+1); !slices.Equal(got, []string{want, want}) {
			t.Errorf("%q came back as %s", word, got)
		}
	})
}
