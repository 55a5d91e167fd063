package poller

import (
	"errors"
	"os"
	"testing"
)

func TestTerminalThatKqueueRefusesIsNotTakenForAlwaysReady(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Skipf("no pseudo-terminals: %v", err)
	}
	defer terminal.Close()
	kernel := &standInKqueue{refusesTerminal: true}
	if err := kernel.open(); err != nil {
		t.Fatal(err)
	}
	backend, err := newKqueue(kernel)
	if err != nil {
		t.Fatal(err)
	}
	defer backend.Close()
	if err := backend.Add(int(terminal.Fd()), 1, Read); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v, want ErrUnsupported", err)
	}
}
