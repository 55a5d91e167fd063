package doctest

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

const (
	module = "example.com/eddy"
	root   = "../../.."
)

// A page is a Markdown file, with its fenced blocks set apart.
type page struct {
	path  string
	prose []string // by line; those of fenced blocks are empty
	code  []block  // the blocks in Go
}

type block struct {
	line int
	text string
}

func parse(path, text string) page {
	p := page{path: path}
	var fenced, inGo bool
	for i, line := range strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n") {
		language, fence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case fence:
			fenced = !fenced
			if inGo = fenced && strings.EqualFold(strings.TrimSpace(language), "go"); inGo {
				p.code = append(p.code, block{line: i + 2})
			}
		case inGo:
			p.code[len(p.code)-1].text += line + "\n"
		}
		if fence || fenced {
			line = ""
		}
		p.prose = append(p.prose, line)
	}
	return p
}

// fault words a complaint about the line with the given index.
func (p page) fault(index int, what string) string {
	return fmt.Sprintf("%s:%d: %s", p.path, index+1, what)
}

func load(t *testing.T, path string) page {
	t.Helper()
	return parse(path, read(t, path))
}

func allPages(t *testing.T) (pages []page) {
	t.Helper()
	assert.OK(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case path != root && entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case filepath.Ext(path) == ".md":
			pages = append(pages, load(t, path))
		}
		return err
	}))
	if len(pages) == 0 {
		t.Fatal("found no Markdown file")
	}
	return pages
}

// goTool runs the go command in dir. Its error holds what the command complained of.
func goTool(t *testing.T, dir string, args ...string) (string, error) {
	t.Helper()
	if os.Getenv("EDDY_TEST_EXEC") != "" {
		t.Skip("the go tool is not run from under an emulator")
	}
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("the go tool cannot run here:", err)
	}
	var complaints bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = dir, &complaints
	cmd.Env = append(cmd.Environ(), "GOWORK=off")
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("go %s: %w\n%s", args[0], err, &complaints)
	}
	return string(out), err
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	assert.OK(t, err)
	return string(text)
}
