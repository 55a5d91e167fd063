package eddy_test

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

func init() {
	fdKinds["terminal output"] = func(t testing.TB) fdPair {
		emulator, program := rawTerminal(t)
		return blockingFDs(t, [2]int{emulator, program})
	}
	fdKinds["terminal input"] = func(t testing.TB) fdPair {
		emulator, program := rawTerminal(t)
		return blockingFDs(t, [2]int{program, emulator})
	}
}

// rawTerminal returns the sides of a pseudo-terminal that passes bytes unchanged.
func rawTerminal(t testing.TB) (emulator, program int) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	emulator, err := unix.Open("/dev/ptmx", flags, 0)
	if err != nil {
		t.Skipf("no pseudo-terminals: %v", err)
	}
	assert.OK(t, unix.IoctlSetPointerInt(emulator, unix.TIOCSPTLCK, 0))
	program = assert.Must(unix.Open(fmt.Sprint("/dev/pts/", assert.Must(unix.IoctlGetUint32(emulator, unix.TIOCGPTN))), flags, 0))
	modes := assert.Must(unix.IoctlGetTermios(program, unix.TCGETS))
	modes.Iflag, modes.Oflag, modes.Lflag = 0, 0, 0
	assert.OK(t, unix.IoctlSetTermios(program, unix.TCSETS, modes))
	return emulator, program
}

func TestFDAllocatesNothing(t *testing.T) {
	forEachFDKind(t, func(t *testing.T, p fdPair) {
		untilBlocked := func(call func([]byte) (int, error), chunk []byte) {
			var err error
			for err == nil {
				_, err = call(chunk)
			}
			if !errors.Is(err, eddy.ErrWouldBlock) {
				t.Fatal(err)
			}
		}
		chunk := make([]byte, 50_000)
		assert.Equal(t, "allocations to fill and drain it", testing.AllocsPerRun(20, func() {
			untilBlocked(p.writer.Write, chunk)
			untilBlocked(p.reader.Read, chunk)
		}), 0)
		if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
			return // package unix then shows each slice to the race detector, which moves it to the heap
		}
		assert.Equal(t, "allocations with a local array", testing.AllocsPerRun(20, func() {
			var local [8]byte
			_, _ = p.writer.Write(local[:])
			_, _ = p.reader.Read(local[:])
		}), 0)
	})
}
