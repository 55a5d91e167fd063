//go:build !windows

package wine

// Running reports whether the process runs under Wine.
const Running = false
