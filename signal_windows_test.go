package eddy_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/windows"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
)

func TestWindowsHasNoHangUpSignal(t *testing.T) {
	assert.ErrorIs(t, newRig(t).signal("w").Start(syscall.SIGHUP), errors.ErrUnsupported)
}

func TestCtrlCIsAnInterrupt(t *testing.T) {
	cmd := proctest.Command(t, "ctrl-c")
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW} // a console of its own
	out, err := cmd.CombinedOutput()
	assert.Equal(t, "the outcome", fmt.Sprint(string(out), err), "interrupt<nil>")
}

func init() {
	roles["ctrl-c"] = func([]string) {
		loop, err := eddy.New(eddy.Config{})
		if err != nil {
			panic(err)
		}
		var w eddy.Signal
		w.Init(loop, func(sig os.Signal) {
			fmt.Print(sig)
			w.Stop()
		})
		// A process may inherit a setting that ignores Ctrl-C.
		_, _, _ = windows.NewLazySystemDLL("kernel32.dll").NewProc("SetConsoleCtrlHandler").Call(0, 0)
		if err := errors.Join(w.Start(os.Interrupt), windows.GenerateConsoleCtrlEvent(windows.CTRL_C_EVENT, 0)); err != nil {
			panic(err)
		}
		if err := loop.Run(context.Background()); err != nil {
			panic(err)
		}
	}
}
