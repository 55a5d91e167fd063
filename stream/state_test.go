package stream

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

var stateWrite = regexp.MustCompile(`\.(state|phase|input|output|close|failed|readWaits|writeWaits|due|hasSent|hungUp)(, [\w., ]+)? (\||&\^?|\^)?= .*`)

func TestOnlyOneFileWritesTheState(t *testing.T) {
	for _, name := range assert.Must(filepath.Glob("*.go")) {
		writes := stateWrite.FindAllString(string(assert.Must(os.ReadFile(name))), -1)
		if !strings.HasSuffix(name, "_test.go") && (len(writes) > 0) != (name == "state.go") {
			t.Errorf("%s has these writes: %q", name, writes)
		}
	}
}
