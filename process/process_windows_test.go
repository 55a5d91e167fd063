package process_test

import (
	"os/exec"
	"testing"
)

// checkNoChildren has nothing to check: Windows has no zombies, and a child that runs holds a goroutine.
func checkNoChildren(*testing.T) {}

// echo returns a command that prints text.
func echo(t testing.TB, text string) *exec.Cmd { return command(t, "out="+text) }
