package sim

import (
	"fmt"
	"io"
	"os"
)

// Logf adds a line to the trace, with the time and the host that is running. Without a trace it does nothing.
func (s *Sim) Logf(format string, args ...any) {
	who := "-"
	if p := s.current.process; p != nil {
		who = p.host.name
	}
	s.tracef(who, format, args...)
}

func (h *Host) logf(format string, args ...any) { h.sim.tracef(h.name, format, args...) }

// logCount is logf for the frequent events, and costs nothing without a trace.
func (h *Host) logCount(socket fmt.Stringer, verb string, n int) {
	if h.sim.trace != nil {
		h.logf("%v %s %d", socket, verb, n)
	}
}

func (s *Sim) tracef(who, format string, args ...any) {
	if s.trace == nil {
		return
	}
	micros := s.Elapsed().Microseconds()
	if _, err := fmt.Fprintf(s.trace, "%4d.%06d %-8s %s\n", micros/1e6, micros%1e6, who, fmt.Sprintf(format, args...)); err != nil {
		s.failf("writing the trace: %v", err)
	}
}

// openTrace leaves the file unbuffered, so that it is complete even if the test hangs or the process dies.
func (s *Sim) openTrace() {
	s.t.Helper()
	s.trace = s.config.Trace
	path := os.Getenv("EDDY_TRACE")
	if path == "" {
		return
	}
	file, err := os.Create(path)
	if err != nil {
		s.t.Fatalf("sim: EDDY_TRACE: %v", err)
	}
	s.t.Cleanup(func() {
		if err := file.Close(); err != nil {
			s.t.Errorf("sim: EDDY_TRACE: %v", err)
		}
	})
	s.trace = bothWriters(s.trace, file)
}

// bothWriters takes an a that may be nil.
func bothWriters(a, b io.Writer) io.Writer {
	if a == nil {
		return b
	}
	return io.MultiWriter(a, b)
}
