package process

import (
	"cmp"
	"errors"
	"os/exec"
	"time"

	"example.com/eddy/stream"
)

// Config says which streams a child has, and how it is ended. A field left zero takes its default.
type Config struct {
	// A handler in Stdin, Stdout or Stderr makes that file a stream with that handler. Where one is nil the
	// child gets what the Cmd's field of that name says: by default, the null device.
	//
	// Close the input stream, or a child that reads to the end waits for ever. An output stream whose first
	// handler has no Data discards what comes. To keep that for a later handler, pause the stream: the child
	// then waits once its pipe is full, as it does while a later handler has no Data.
	Stdin, Stdout, Stderr *stream.Handler

	// MergeStderr sends the child's standard error where its standard output goes, in the order of
	// writing, as 2>&1 does in a shell.
	MergeStderr bool

	// Stream is the configuration of the streams.
	Stream stream.Config

	// Started, if set, runs once the child exists. Files that the Cmd names must stay open until then, or
	// until the start has failed.
	Started func(p *Process)

	// Exited, if set, runs when the child has ended, unless the loop closes first. Its output may be unread
	// and the rest of its group running. To end that too, call Stop here.
	Exited func(p *Process)

	// Grace is how long Stop allows between SIGTERM and SIGKILL. The default is 5 s.
	Grace time.Duration

	// WaitDelay is how long after the child's exit its output streams wait for other processes that have
	// inherited the pipes. Then each delivers what its pipe holds, however long its reader takes, and ends.
	// So nothing that the child itself wrote is lost. The default is the Cmd's WaitDelay, or else 1 s. A negative
	// value turns it off.
	WaitDelay time.Duration

	// NoGroup leaves the child in this process's group, and signals go to the child alone.
	//
	// By default it leads a new session, and so a new process group, or on Windows is in a new job. On Unix
	// it then gets no Ctrl-C from the terminal and cannot open /dev/tty. A group or session that the Cmd's
	// SysProcAttr asks for takes the place of that, and is signalled if the child leads it.
	NoGroup bool
}

func (c Config) withDefaults() (Config, error) {
	if c.Grace < 0 {
		return c, errors.New("process: Config.Grace must not be negative")
	}
	c.Grace = cmp.Or(c.Grace, 5*time.Second)
	c.WaitDelay = cmp.Or(c.WaitDelay, time.Second)
	return c, nil
}

// conflictsWith reports whether one of the child's standard files would have two sources.
func (c Config) conflictsWith(cmd *exec.Cmd) bool {
	return c.Stdin != nil && cmd.Stdin != nil || c.Stdout != nil && cmd.Stdout != nil ||
		c.Stderr != nil && cmd.Stderr != nil || c.MergeStderr && (c.Stderr != nil || cmd.Stderr != nil)
}

// misuse reports a programmer's mistake.
func misuse(call, rule string) { panic("process: " + call + ": " + rule) }
