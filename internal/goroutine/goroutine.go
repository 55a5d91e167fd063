// Package goroutine tells goroutines apart, and sizes their stacks.
package goroutine

// An ID stands for one goroutine while that lives, and may stand for another afterwards. It is never zero.
type ID = uintptr
