package sim_test

import (
	"testing"

	"example.com/eddy/internal/testing/streamtest"
)

func TestTCPConforms(t *testing.T)  { streamtest.Run(t, streamtest.SimulatedTCP) }
func TestUnixConforms(t *testing.T) { streamtest.Run(t, streamtest.SimulatedUnix) }
