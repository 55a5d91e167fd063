//go:build !windows

package streamtest

// UnderWine says that Windows is played by Wine.
const UnderWine = false
