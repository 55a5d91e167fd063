package stream_test

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// openTerminal returns a pseudo-terminal that does not echo: the side of the emulator, and the
// blocking side of the program.
func openTerminal(t *testing.T) (emulator, program *os.File) {
	emulator, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skipf("no pseudo-terminals: %v", err)
	}
	t.Cleanup(func() { emulator.Close() })
	onDescriptor(t, emulator, func(fd int) {
		must(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
		number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
		must(t, err)
		fd, err = unix.Open(fmt.Sprint("/dev/pts/", number), unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		must(t, err)
		program = os.NewFile(uintptr(fd), "terminal")
		modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		must(t, err)
		modes.Lflag &^= unix.ECHO
		must(t, unix.IoctlSetTermios(fd, unix.TCSETS, modes))
	})
	t.Cleanup(func() { program.Close() })
	return emulator, program
}

func TestEveryLineLeavesATerminalThatHangsUp(t *testing.T) {
	r := newRig(t)
	emulator, program := openTerminal(t)
	e := adopt(r, emulator)
	writeAndClose(t, program, numberedLines())
	e.Await("eof")
	e.AwaitBytes(bytes.ReplaceAll(numberedLines(), []byte("\n"), []byte("\r\n")))
}

func TestTerminalAsStandardInputEndsAtControlD(t *testing.T) {
	r := newRig(t)
	emulator, program := openTerminal(t)
	adopt(r, emulator).WriteString("typed\nunfinished\x04\x04")
	readsAsStandardInput(r, program, []byte("typed\nunfinished"))
}
