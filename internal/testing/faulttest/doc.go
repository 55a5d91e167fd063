// Package faulttest runs random programs on streams while their system calls misbehave. It has only
// tests, which need Linux and a build tag:
//
//	go test -tags eddydebug ./internal/testing/faulttest
//	go test -tags eddydebug ./internal/testing/faulttest -run Programs -v -timeout 1h -seed 1 -seeds 100000
//
// A seed decides everything: the backend, the transports and the layers between two ends, what the
// ends do and when, and each fault. A failure prints the command that replays it with a trace.
//
// # What must hold
//
//   - What an end receives is a prefix of what the other wrote, and all of it at end of file.
//   - Unless something was done that may end a stream, both ends close without an error. Short counts,
//     EINTR, EAGAIN, false or late readiness, and a failed accept or poll are no such things.
//   - Closed runs once and last, and the other callbacks only when their contracts allow.
//   - Deferred replies and remote writes keep their places, and two ends that both answer from Data
//     get through.
//   - The loop neither spins nor stalls, and ends by itself.
//   - No descriptor, goroutine, file range or borrowed memory is left.
//
// # Replay
//
// Both ends are on one loop with a virtual clock, which waits for TLS handshakes and for bytes in
// flight. The sockets are real. Over pairs and Unix sockets a seed always takes the same course. TCP
// keeps timers of its own, so its buffers are fixed and its acknowledgements are sent at once; on a
// very busy machine such a seed may still need a second try.
package faulttest
