// Package process runs child processes on a loop, with their standard input, output and error as
// streams. [Start] takes an [os/exec.Cmd], and calls back once with its result, after its last output.
//
// Starting a child and reaping it happen off the loop. While it runs, a child has no goroutine on Unix. It
// costs a descriptor for each stream, and on Linux two more. On Windows it costs a thread, and a
// goroutine for each pipe.
//
// Everything here belongs to the loop's goroutine. Another goroutine stops a child through its context.
package process
