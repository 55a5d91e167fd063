//go:build !linux || race

package main

import (
	"testing"

	"example.com/eddy/internal/testing/proctest"
)

// startWithCap sets no cap here. Only Linux can cap a process that is running, and the race detector maps
// several times what a program uses.
func startWithCap(t *testing.T, _ uint64) *proctest.Server { return proctest.Start(t) }
