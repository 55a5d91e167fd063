package eddy_test

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

// refusePidfds puts the calling thread in a sandbox permanently.
func refusePidfds() error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the number of the call
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_PIDFD_OPEN, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	// The kernel copies the program during the call.
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(program))); errno != 0 {
		return errno
	}
	return nil
}

func TestExitIsReportedInASandboxThatRefusesPidfds(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	k, w := spawn(t, 8), r.child("w")
	var noSandbox error
	onOtherGoroutine(func() {
		runtime.LockOSThread() // never unlocked, so that no other goroutine inherits the sandbox
		noSandbox = refusePidfds()
		if noSandbox == nil {
			_, err := unix.PidfdOpen(os.Getpid(), 0)
			assert.ErrorIs(t, err, unix.EPERM)
			assert.ErrorIs(t, w.Start(k.Process), nil)
		}
	})
	if noSandbox != nil {
		t.Skip("the system has no seccomp filters:", noSandbox)
	}
	r.step("")
	k.exit()
	r.run("w:exit status 8")
}

func TestChildInheritsNoBlockedSignal(t *testing.T) {
	r := newRealRig(t, eddy.Config{})
	mask := func() string {
		out, err := exec.Command("grep", "^SigBlk", "/proc/self/status").Output()
		assert.OK(t, err)
		return string(out)
	}
	before := mask()
	for _, sig := range []os.Signal{unix.SIGTERM, unix.SIGUSR1, unix.SIGCHLD, unix.SIGPIPE} {
		assert.OK(t, r.signal("w").Start(sig))
	}
	r.post(func() { r.note(mask()) })
	r.next(before)
}
