package stream_test

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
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
		assert.OK(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
		number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
		assert.OK(t, err)
		fd, err = unix.Open(fmt.Sprint("/dev/pts/", number), unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		assert.OK(t, err)
		program = os.NewFile(uintptr(fd), "terminal")
		modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		assert.OK(t, err)
		modes.Lflag &^= unix.ECHO
		assert.OK(t, unix.IoctlSetTermios(fd, unix.TCSETS, modes))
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

func makeRaw(t *testing.T, terminal *os.File) {
	onDescriptor(t, terminal, func(fd int) {
		modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		assert.OK(t, err)
		modes.Iflag, modes.Oflag, modes.Lflag = 0, 0, 0
		assert.OK(t, unix.IoctlSetTermios(fd, unix.TCSETS, modes))
	})
}

func TestRawTerminalThatHangsUpEndsAStreamWithOutputWaiting(t *testing.T) {
	for _, swapped := range []bool{false, true} {
		r := newRig(t)
		kept, other := openTerminal(t)
		makeRaw(t, other)
		if swapped {
			kept, other = other, kept
		}
		e := adopt(r, kept)
		e.Write(streamtest.Noise(256 << 10))
		r.Settle()
		assert.OK(t, other.Close())
		e.Await("closed")
		if e.Unsent() == 0 {
			t.Errorf("got error %v, want one that counts the unsent bytes", e.Err)
		}
	}
}

func TestTerminalThatWasMadeBlockingDoesNotBlockTheLoop(t *testing.T) {
	r, want := newRig(t), streamtest.Noise(256<<10)
	emulator, program := openTerminal(t)
	makeRaw(t, program)
	a, b := adoptShared(r, emulator), adoptShared(r, program)
	fillsAndDrains(r, a, want, func() { b.Write(want) })
	fillsAndDrains(r, b, want, func() { a.Write(want) })
}

func TestPrintingWorksBesideAnAdoptedStandardFile(t *testing.T) {
	emulator, terminal := openTerminal(t)
	makeRaw(t, terminal)
	pipeReader, pipe := blockingEnds(t, false)
	socketReader, socket := blockingEnds(t, true)
	for shared, other := range map[*os.File]*os.File{terminal: emulator, pipe: pipeReader, socket: socketReader} {
		r, want := newRig(t), streamtest.Noise(512<<10)
		standIn(t, &os.Stdin, shared) // as with a shell, the same open file as standard output
		e, reader := adopt(r, os.Stdin), adopt(r, other)
		printed := make(chan error, 1)
		fillsAndDrains(r, reader, want, func() {
			go func() {
				_, err := shared.Write(want)
				printed <- err
			}()
		})
		assert.OK(t, <-printed)
		assert.Equal(t, "blocking", isBlocking(t, shared), true)
		if shared != socket { // a socket's calls take a flag instead
			assert.Equal(t, "whether the stream has an open file of its own",
				hasFlag(t, stream.Descriptor(e.Stream), unix.F_GETFL, unix.O_NONBLOCK), true)
		}
	}
}
