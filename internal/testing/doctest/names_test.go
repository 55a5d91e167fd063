package doctest

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

var (
	span   = regexp.MustCompile("`[^`]+`")
	dotted = regexp.MustCompile(`\w+(\.[A-Z]\w*)+`)
)

func TestNamesInBackticksExist(t *testing.T) {
	api := loadAPI(t)
	for _, p := range allPages(t) {
		for _, fault := range api.unknownNames(p) {
			t.Error(fault)
		}
	}
}

func TestUnknownNamesAreFound(t *testing.T) {
	p := parse("page.md", "`eddy.New` `Timer.Active` `*stream.Config.Linger` `net.Conn.Gone` `README.md` Loop.Gone\n"+
		"`eddy.Gone` `Loop.Gone(x)` `Gone.Run` `packet.Config.Linger`")
	want := []string{
		"page.md:2: no eddy.Gone", "page.md:2: no Loop.Gone", "page.md:2: no Gone.Run", "page.md:2: no packet.Config.Linger",
	}
	if got := loadAPI(t).unknownNames(p); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEveryNumericSettingIsInTheTableOfLimits(t *testing.T) {
	api := loadAPI(t)
	inSimulation := api.unlistedSettings(load(t, root+"/docs/simulation.md"))
	for _, name := range api.unlistedSettings(load(t, root+"/docs/limits.md")) {
		if !strings.HasPrefix(name, "sim.") { // those limit no real program, and have a table of their own
			t.Errorf("docs/limits.md has no row for %s", name)
		} else if slices.Contains(inSimulation, name) {
			t.Errorf("docs/simulation.md has no row for %s", name)
		}
	}
}

func TestUnlistedSettingsAreFound(t *testing.T) {
	got := loadAPI(t).unlistedSettings(parse("page.md", "| `stream.Config.MaxRead` | like `packet.Config.MaxRead` |"))
	for name, want := range map[string]bool{
		"stream.Config.MaxRead": false, "packet.Config.MaxRead": true, "stream.DialConfig.Timeout": true,
		"eddy.Budget.Time": true, "eddy.Config.Debug": false,
	} {
		if slices.Contains(got, name) != want {
			t.Errorf("%s is reported: %v, want %v", name, !want, want)
		}
	}
}

// api is the module's public packages, by name.
type api map[string]*types.Package

func loadAPI(t *testing.T) api {
	list, err := goTool(t, root, "list", "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./...")
	assert.OK(t, err)
	paths := slices.DeleteFunc(strings.Fields(list), func(path string) bool { return strings.Contains(path, "/internal/") })
	list, err = goTool(t, root, append([]string{"list", "-export", "-f", "{{.Export}}"}, paths...)...)
	assert.OK(t, err)
	exports := strings.Split(list, "\n")
	from := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[slices.Index(paths, path)])
	})
	all := api{}
	for _, path := range paths {
		pkg, err := from.Import(path)
		assert.OK(t, err)
		all[pkg.Name()] = pkg
	}
	return all
}

func (a api) unknownNames(p page) (faults []string) {
	for i, line := range p.prose {
		for _, name := range dotted.FindAllString(strings.Join(span.FindAllString(line, -1), " "), -1) {
			if !a.accepts(strings.Split(name, ".")) {
				faults = append(faults, p.fault(i, "no "+name))
			}
		}
	}
	return faults
}

// accepts reports whether the dotted name exists, or is another module's.
func (a api) accepts(name []string) bool {
	if pkg := a[name[0]]; pkg != nil {
		return declares(pkg, name[1:])
	}
	for _, pkg := range a {
		if declares(pkg, name) {
			return true
		}
	}
	return !token.IsExported(name[0])
}

func declares(pkg *types.Package, name []string) bool {
	object := pkg.Scope().Lookup(name[0])
	for _, member := range name[1:] {
		if object != nil {
			object, _, _ = types.LookupFieldOrMethod(object.Type(), true, pkg, member)
		}
	}
	return object != nil
}

// settings matches the names of the types that hold limits.
var settings = regexp.MustCompile(`^([A-Z]\w*)?(Config|Budget|Rate|Timeouts)$`)

// unlistedSettings returns the numeric fields of those types that head no row of a table on p.
func (a api) unlistedSettings(p page) (names []string) {
	for _, pkg := range a {
		for _, typeName := range pkg.Scope().Names() {
			fields, ok := pkg.Scope().Lookup(typeName).Type().Underlying().(*types.Struct)
			if !ok || !settings.MatchString(typeName) {
				continue
			}
			for field := range fields.Fields() {
				basic, ok := field.Type().Underlying().(*types.Basic)
				name := pkg.Name() + "." + typeName + "." + field.Name()
				listed := slices.ContainsFunc(p.prose, func(line string) bool { return strings.HasPrefix(line, "| `"+name+"` |") })
				if ok && basic.Info()&types.IsNumeric != 0 && field.Exported() && !listed {
					names = append(names, name)
				}
			}
		}
	}
	return names
}
