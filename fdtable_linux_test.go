package eddy_test

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/eddy"
)

// Only epoll goes on reporting a descriptor that was closed while a duplicate lives.

func TestStaleReportsDoNotSpinALoopThatIsOutOfDescriptors(t *testing.T) {
	for name, r := range map[string]*rig{
		"virtual": newRigWith(t, eddy.Config{Backend: "epoll"}),
		"real":    newRealRig(t, eddy.Config{Backend: "epoll"}),
	} {
		near, far := socketPair(t)
		bystander, itsPeer := socketPair(t)
		r.watch("bystander", bystander, eddy.Read|eddy.Once)
		near.dup()
		w := r.watch("old", near, eddy.Read)
		near.close()
		w.Stop()
		far.send("x")

		var failure error = unix.EMFILE
		eddy.FailOpens(r.Loop, func() error { return failure })
		start := r.Clock()
		r.After(50*ms, r.logs("timer", func() { itsPeer.send("x") }))
		r.run("timer bystander:Read")
		if n, took := r.Iterations(), r.Clock().Sub(start); time.Duration(n) > 5+took/(5*ms) {
			t.Errorf("%s: %d iterations in %v", name, n, took)
		}

		failure = nil
		r.After(10*ms, nothing)
		r.run("")
		before := r.Iterations()
		r.After(50*ms, nothing)
		r.run("")
		r.wantNoSpin(before)
	}
}

func TestNumberTakenOverByTheLoopIsABadDescriptor(t *testing.T) {
	r := newRigWith(t, eddy.Config{Backend: "epoll"})
	near, far := socketPair(t)
	near.dup()
	a, b := socketPair(t)
	old := r.watch("old", near, eddy.Read)
	r.watch("a", a, eddy.Read)
	r.watch("b", b, eddy.Read).SetPriority(-1)
	near.close()
	old.Stop()
	a.close()
	b.close()
	far.send("x") // a stale report: the new kernel set takes the three free numbers
	r.run("a:Failed b:Failed")
}
