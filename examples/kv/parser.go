package main

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const (
	maxValue   = 16 << 20
	maxCommand = maxValue + 1<<20
	maxArgs    = 1 << 16
	maxLine    = 64 << 10 // of a typed command
)

// A parser reads commands, each an array of bulk strings or a typed line. It remembers how far an
// incomplete one has been checked, so one that trickles in takes linear time.
type parser struct {
	longerThan int // the command is known to be longer than this
	checked    int // bytes
	missing    int // strings of the array that come after those bytes
}

// parse appends the words of the command at the start of in to args, and returns its length. That
// is zero, with no words, if it is incomplete or if an error hides where the next one begins.
func (p *parser) parse(in []byte, args [][]byte) (words [][]byte, n int, err error) {
	if in[0] != '*' {
		words, n, err = p.line(in, args)
	} else {
		resumed := p.checked > 0
		words, n, err = p.array(in, args)
		if resumed && n > 0 {
			words, n, err = new(parser).array(in, words[:0]) // to collect the earlier strings too
		}
	}
	if n == 0 {
		clear(words)
		p.longerThan = max(p.longerThan, len(in))
		return words[:0], 0, err
	}
	*p = parser{}
	return words, n, err
}

func (p *parser) array(in []byte, args [][]byte) (_ [][]byte, n int, err error) {
	if p.checked == 0 {
		p.missing, p.checked, err = header(in, '*', maxArgs)
		if p.checked == 0 {
			return args, 0, err
		}
	}
	for ; p.missing > 0; p.missing-- {
		size, n, err := header(in[p.checked:], '$', maxValue)
		start := p.checked + n
		end := start + size
		switch {
		case n == 0:
			return args, 0, err
		case end+2 > maxCommand:
			return args, 0, fmt.Errorf("a command may take %d bytes at most", maxCommand)
		case end+2 > len(in):
			p.longerThan = end + 1
			return args, 0, nil
		case string(in[end:end+2]) != "\r\n":
			return args, 0, errors.New("a string does not end in CR LF where its length says")
		}
		args, p.checked = append(args, in[start:end]), end+2
	}
	return args, p.checked, nil
}

// header reads a line such as "$12\r\n", and returns its number and its length, or zeros if it is
// incomplete. It fails at the first byte that is wrong.
func header(in []byte, kind byte, limit int) (number, n int, err error) {
	if len(in) > 0 && in[0] != kind {
		return 0, 0, fmt.Errorf("expected %q, got %q", kind, in[:1])
	}
	for i := 1; i < len(in); i++ {
		switch b := in[i]; {
		case '0' <= b && b <= '9' && (i == 1 || number > 0):
			number = 10*number + int(b-'0')
			if number > limit {
				return 0, 0, fmt.Errorf("the length after %q may be %d at most", kind, limit)
			}
		case i > 1 && b == '\r' && i+1 == len(in):
		case i > 1 && b == '\r' && in[i+1] == '\n':
			return number, i + 2, nil
		default:
			return 0, 0, fmt.Errorf("expected a length and CR LF after %q", kind)
		}
	}
	return 0, 0, nil
}

func (p *parser) line(in []byte, args [][]byte) (_ [][]byte, n int, err error) {
	i := bytes.IndexByte(in[p.longerThan:min(len(in), maxLine)], '\n')
	if i < 0 {
		if len(in) >= maxLine {
			err = fmt.Errorf("a typed command may take %d bytes at most", maxLine)
		}
		return args, 0, err
	}
	n = p.longerThan + i + 1
	rest := bytes.TrimPrefix(bytes.TrimRight(in[:n], " \t\r\n"), []byte("\ufeff"))
	if bytes.ContainsAny(rest, "\r\x00") {
		return args, n, errors.New("a typed command holds a stray CR or NUL: use UTF-8, and end lines with LF or CR LF")
	}
	for err == nil {
		rest = bytes.TrimLeft(rest, " \t")
		if len(rest) == 0 {
			break
		}
		var word []byte
		word, rest, err = cutWord(rest)
		args = append(args, word)
	}
	return args, n, err
}

// cutWord takes the first word from a typed line. As in redis-cli, one in double quotes may hold
// spaces and escapes such as \n and \x00, and one in single quotes spaces and \'.
func cutWord(line []byte) (word, rest []byte, err error) {
	quote := line[0]
	if quote != '"' && quote != '\'' {
		if i := bytes.IndexAny(line, " \t"); i >= 0 {
			return line[:i], line[i:], nil
		}
		return line, nil, nil
	}
	for rest = line[1:]; len(rest) > 0 && rest[0] != quote; {
		b, n := rest[0], 1
		if b == '\\' && len(rest) > 1 && (quote == '"' || rest[1] == quote) {
			b, n = unescape(rest)
		}
		word, rest = append(word, b), rest[n:]
	}
	if len(rest) == 0 || len(rest) > 1 && rest[1] != ' ' && rest[1] != '\t' {
		return nil, nil, errors.New("unbalanced quotes")
	}
	return word, rest[1:], nil
}

// unescape returns the byte that the escape at the start of p stands for, and the escape's length.
func unescape(p []byte) (byte, int) {
	if len(p) >= 4 && p[1] == 'x' {
		if b, err := strconv.ParseUint(string(p[2:4]), 16, 8); err == nil {
			return byte(b), 4
		}
	}
	if i := strings.IndexByte("abnrt", p[1]); i >= 0 {
		return "\a\b\n\r\t"[i], 2
	}
	return p[1], 2
}
