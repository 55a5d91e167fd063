//go:build amd64 || arm64 || 386

package goroutine

// Current returns the calling goroutine's ID. That is the address of the runtime's record of it, which
// never moves. It is only compared, so nothing depends on what the record holds.
func Current() ID
