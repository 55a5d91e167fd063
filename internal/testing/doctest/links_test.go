package doctest

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)`)
	heading     = regexp.MustCompile(`^#+ +(.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestRelativeLinksLeadSomewhere(t *testing.T) {
	for _, p := range allPages(t) {
		for _, fault := range p.brokenLinks(t) {
			t.Error(fault)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	p := parse("page.md", "# It's here\n[a](doc.go) [b](#its-here) [c](https://example.com/x) `f[T](x)`\n"+
		"[d](gone.go) [e](#gone) [f](../../../README.md#eddy) [g](../../../README.md#gone)")
	want := []string{"page.md:3: no file gone.go", "page.md:3: no heading #gone", "page.md:3: no heading ../../../README.md#gone"}
	if got := p.brokenLinks(t); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func (p page) brokenLinks(t *testing.T) (faults []string) {
	for i, line := range p.prose {
		for _, match := range link.FindAllStringSubmatch(span.ReplaceAllString(line, ""), -1) {
			if strings.Contains(match[1], ":") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target, path := p, filepath.Join(filepath.Dir(p.path), file)
			if _, err := os.Stat(path); err != nil {
				faults = append(faults, p.fault(i, "no file "+file))
				continue
			}
			if file != "" && anchor != "" {
				target = load(t, path)
			}
			if anchor != "" && !target.hasAnchor(anchor) {
				faults = append(faults, p.fault(i, "no heading "+match[1]))
			}
		}
	}
	return faults
}

func (p page) hasAnchor(anchor string) bool {
	return slices.ContainsFunc(p.prose, func(line string) bool {
		match := heading.FindStringSubmatch(strings.ToLower(line))
		return match != nil && strings.ReplaceAll(punctuation.ReplaceAllString(match[1], ""), " ", "-") == anchor
	})
}
