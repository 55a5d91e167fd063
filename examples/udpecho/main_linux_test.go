package main

import (
	"syscall"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
)

func TestSeveralLoopsAllAnswerAndAllEnd(t *testing.T) {
	server := proctest.Start(t, "-loops", "3")
	expectEchoes(t, server, 32)
	assert.OK(t, server.Signal(syscall.SIGTERM))
	assert.Equal(t, "the exit status", server.ExitCode(), 0)
}
