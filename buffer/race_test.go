//go:build race

package buffer_test

// The model runs on one goroutine, and some 25 times slower under the race detector.
const modelRuns = 2
