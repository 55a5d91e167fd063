package doctest

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

var (
	word       = regexp.MustCompile(`\w+`)
	identifier = regexp.MustCompile("^`[A-Z]*[a-z][a-zA-Z0-9]*`$") // one in capitals alone is the system's
	sourceFile = regexp.MustCompile(`[\w*]+\.go\b`)
)

func TestPlainNamesAndFilesExist(t *testing.T) {
	s := loadSources(t)
	for _, p := range allPages(t) {
		if filepath.Base(p.path) == "migrating.md" { // its plain names are those of other libraries
			continue
		}
		for _, fault := range s.unknown(p) {
			t.Error(fault)
		}
	}
}

func TestUnknownPlainNamesAndFilesAreFound(t *testing.T) {
	gone := "post" + "Errand"
	got := loadSources(t).unknown(parse("page.md", "`dispatch` `MaxRead` `go vet` loop.go client*.go\n`"+gone+"` gone.go `gone*.go`"))
	if want := []string{"page.md:2: no " + gone, "page.md:2: no gone.go", "page.md:2: no gone*.go"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// sources is the names of the repository's Go files, and the words in those, its C and its scripts, less Go's comments.
type sources struct {
	files []string
	words map[string]bool
}

func loadSources(t *testing.T) sources {
	s := sources{words: map[string]bool{}}
	add := func(text string) {
		for _, w := range word.FindAllString(text, -1) {
			s.words[w] = true
		}
	}
	assert.OK(t, filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		isGo, isOther := filepath.Ext(name) == ".go", filepath.Ext(name) == ".c" || filepath.Base(filepath.Dir(name)) == ".ci"
		if err != nil || entry.IsDir() || !isGo && !isOther {
			return err
		}
		text, err := os.ReadFile(name)
		if isOther {
			add(string(text))
			return err
		}
		s.files = append(s.files, entry.Name())
		var tokens scanner.Scanner
		tokens.Init(token.NewFileSet().AddFile(name, -1, len(text)), text, nil, 0)
		for _, kind, literal := tokens.Scan(); kind != token.EOF; _, kind, literal = tokens.Scan() {
			add(literal)
		}
		return err
	}))
	return s
}

func (s sources) unknown(p page) (faults []string) {
	for i, line := range p.prose {
		for _, code := range span.FindAllString(line, -1) {
			if name := strings.Trim(code, "`"); identifier.MatchString(code) && !s.words[name] {
				faults = append(faults, p.fault(i, "no "+name))
			}
		}
		for _, pattern := range sourceFile.FindAllString(line, -1) {
			if !slices.ContainsFunc(s.files, func(name string) bool { return assert.Must(path.Match(pattern, name)) }) {
				faults = append(faults, p.fault(i, "no "+pattern))
			}
		}
	}
	return faults
}
