package child

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Signal is nil: Windows has no signal for a change in a child, and does not report stops.
var Signal os.Signal

func check(c *Subscription) error {
	if c.Pid == Any || c.Trace {
		return fmt.Errorf("on Windows only the exit of a given child can be watched: %w", errors.ErrUnsupported)
	}
	_, err := wait(c.Pid, exits)
	return err
}

// ensureSignal has nothing to do: Await sees every exit.
func ensureSignal(*subscriptionSet) {}

// wait returns the status of the child with the given id, which is unchanged while it runs. There
// is nothing to reap: the id stays valid for as long as anyone has a handle to the process.
func wait(pid int, _ options) (Status, error) {
	process, err := open(pid)
	if err != nil {
		return Status{}, err
	}
	defer windows.CloseHandle(process) //nolint:errcheck // fails only for a bad handle
	// The exit code alone will not do: a process may exit with the one that means "still active".
	if event, err := windows.WaitForSingleObject(process, 0); event != windows.WAIT_OBJECT_0 {
		return Status{}, os.NewSyscallError("WaitForSingleObject", err)
	}
	var code uint32
	if err := windows.GetExitCodeProcess(process, &code); err != nil {
		return Status{}, os.NewSyscallError("GetExitCodeProcess", err)
	}
	return Status{Pid: pid, State: Exited, Value: int(code)}, nil
}

// Await calls exited, on another goroutine, once the child has ended. It holds a thread until then,
// and keeps the id valid until cancel is called, which must happen exactly once.
func Await(pid int, exited func()) (cancel func(), err error) {
	process, err := open(pid)
	if err != nil {
		return nil, err
	}
	cancelled, err := windows.CreateEvent(nil, 1, 0, nil)
	if err != nil {
		_ = windows.CloseHandle(process)
		return nil, os.NewSyscallError("CreateEvent", err)
	}
	done := make(chan struct{})
	go func() {
		event, _ := windows.WaitForMultipleObjects([]windows.Handle{cancelled, process}, false, windows.INFINITE)
		if event != windows.WAIT_OBJECT_0 {
			exited()
		}
		<-done
		_ = windows.CloseHandle(cancelled)
		_ = windows.CloseHandle(process)
	}()
	return func() {
		_ = windows.SetEvent(cancelled)
		close(done)
	}, nil
}

func open(pid int) (windows.Handle, error) {
	process, err := windows.OpenProcess(windows.SYNCHRONIZE|windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) || errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		return 0, ErrNotChild
	}
	if err != nil {
		return 0, os.NewSyscallError("OpenProcess", err)
	}
	var info windows.PROCESS_BASIC_INFORMATION // written only during the call, and up to its size
	err = windows.NtQueryInformationProcess(process, windows.ProcessBasicInformation, unsafe.Pointer(&info), uint32(unsafe.Sizeof(info)), nil)
	err = os.NewSyscallError("NtQueryInformationProcess", err)
	if err == nil && int(info.InheritedFromUniqueProcessId) != os.Getpid() {
		err = ErrNotChild
	}
	if err != nil {
		_ = windows.CloseHandle(process)
		return 0, err
	}
	return process, nil
}
