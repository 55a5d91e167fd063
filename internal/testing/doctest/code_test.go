package doctest

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

// implied is the packages that a block of declarations may use without importing them.
var implied = []string{
	"bytes", "cmp", "context", "crypto/subtle", "crypto/tls", "errors", "fmt", "io", "log", "math/rand/v2", "net", "net/http", "os", "os/exec", "testing", "time",
	module, module + "/buffer", module + "/eddytest", module + "/eddytest/sim", module + "/packet", module + "/process", module + "/stream",
	module + "/stream/frame", module + "/stream/netconn", module + "/stream/tlsstream", module + "/web", module + "/websocket",
}

func TestGoBlocksCompileAndPassVet(t *testing.T) {
	assert.OK(t, compile(t, allPages(t)...))
}

func TestFaultyGoBlocksAreFound(t *testing.T) {
	for code, want := range map[string]string{
		"func f(l *eddy.Loop) { l.Nonesuch() }": "Nonesuch",
		`func f() { fmt.Printf("%d", "text") }`: "wrong type",
	} {
		err := compile(t, parse("page.md", "Text.\n```go\n"+code+"\n```\n"))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "page.md:3") {
			t.Errorf("%s: got %v, want %q at page.md:3", code, err, want)
		}
	}
}

// compile builds and vets each block as a package of another module, which sees only the public API.
func compile(t *testing.T, pages ...page) error {
	dir := t.TempDir()
	write := func(name, text string) {
		assert.OK(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
		assert.OK(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
	}
	checkout, err := filepath.Abs(root)
	assert.OK(t, err)
	write("go.sum", read(t, root+"/go.sum"))
	write("go.mod", strings.Replace(read(t, root+"/go.mod"), module, "blocks", 1)+
		fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", module, checkout))
	for i, p := range pages {
		for _, b := range p.code {
			write(fmt.Sprintf("page%d/line%d/block.go", i, b.line), b.source(filepath.Base(p.path)))
		}
	}
	if _, err = goTool(t, dir, "build", "./..."); err == nil {
		_, err = goTool(t, dir, "vet", "./...")
	}
	return err
}

// source returns the block as a file whose positions are those of the page.
func (b block) source(page string) string {
	body := fmt.Sprintf("//line %s:%d\n%s", page, b.line, b.text)
	if _, err := parser.ParseFile(token.NewFileSet(), "", body, parser.PackageClauseOnly); err == nil {
		return body
	}
	head := "package block\n"
	file, _ := parser.ParseFile(token.NewFileSet(), "", head+body, 0) // the compiler reports any error
	for _, pkg := range implied {
		if slices.ContainsFunc(file.Unresolved, func(id *ast.Ident) bool { return id.Name == path.Base(strings.TrimSuffix(pkg, "/v2")) }) {
			head += fmt.Sprintf("import %q\n", pkg)
		}
	}
	return head + body
}
