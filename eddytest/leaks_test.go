package eddytest_test

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"testing"
	"time"

	"example.com/eddy/eddytest"
)

// inner stands for a test whose failure is the point.
type inner struct {
	testing.TB
	cleanup func()
	report  string
}

func (t *inner) Cleanup(fn func())                 { t.cleanup = fn }
func (t *inner) Errorf(format string, args ...any) { t.report += fmt.Sprintf(format, args...) }

// leaksOf returns what CheckLeaks says of body.
func leaksOf(t *testing.T, body func()) string {
	test := &inner{TB: t}
	eddytest.CheckLeaks(test)
	body()
	test.cleanup()
	return test.report
}

func shortenLeakTimeout(t *testing.T) {
	old := *eddytest.LeakTimeout
	*eddytest.LeakTimeout = 10 * time.Millisecond
	t.Cleanup(func() { *eddytest.LeakTimeout = old })
}

func openFile(t *testing.T, name string) *os.File {
	f, err := os.Create(t.TempDir() + "/" + name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

func needDescriptors(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no list of a process's handles")
	}
}

func TestLeakedDescriptorIsNamed(t *testing.T) {
	needDescriptors(t)
	shortenLeakTimeout(t)
	var f *os.File
	report := leaksOf(t, func() { f = openFile(t, "forgotten") })
	if want := fmt.Sprintf("descriptor %d: ", f.Fd()); !strings.Contains(report, want) ||
		runtime.GOOS == "linux" && !strings.HasSuffix(report, "/forgotten") || strings.Count(report, "\n") != 1 {
		t.Errorf("report: %q", report)
	}
}

func TestClosingAnOlderDescriptorHidesNoLeak(t *testing.T) {
	needDescriptors(t)
	shortenLeakTimeout(t)
	older := openFile(t, "older")
	report := leaksOf(t, func() {
		older.Close()
		openFile(t, "forgotten")
	})
	if strings.Count(report, "descriptor ") != 1 {
		t.Errorf("report: %q", report)
	}
}

func forgottenWorker(quit chan struct{}) { <-quit }

func TestLeakedGoroutineIsShown(t *testing.T) {
	shortenLeakTimeout(t)
	quit := make(chan struct{})
	defer close(quit)
	if report := leaksOf(t, func() { go forgottenWorker(quit) }); !strings.Contains(report, t.Name()) {
		t.Errorf("report: %q", report)
	}
}

func TestWhatIsNoLeak(t *testing.T) {
	for name, body := range map[string]func(){
		"a closed file":              func() { openFile(t, "closed").Close() },
		"a goroutine that ends soon": func() { go time.Sleep(20 * time.Millisecond) },
		"the goroutine of os/signal": func() {
			signals := make(chan os.Signal, 1)
			signal.Notify(signals, os.Interrupt)
			signal.Stop(signals)
		},
	} {
		if report := leaksOf(t, body); report != "" {
			t.Errorf("%s: %s", name, report)
		}
	}
}
