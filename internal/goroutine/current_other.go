//go:build !amd64 && !arm64 && !386

package goroutine

import (
	"bytes"
	"runtime"
)

// Current returns the calling goroutine's ID, from the head of a stack trace: "goroutine 18 [running]:".
// That takes microseconds.
func Current() (id ID) {
	var trace [32]byte
	digits := bytes.TrimPrefix(trace[:runtime.Stack(trace[:], false)], []byte("goroutine "))
	for _, c := range digits {
		if c < '0' || c > '9' {
			break
		}
		id = id*10 + ID(c-'0')
	}
	return id
}
