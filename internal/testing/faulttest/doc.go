// Package faulttest runs random programs in a simulation, while the network and their system calls misbehave. It
// has only tests, which need a build tag:
//
//	go test -tags eddydebug ./internal/testing/faulttest
//	EDDY_SEEDS=1000000 go test -tags eddydebug ./internal/testing/faulttest -run Programs -timeout 2h
//
// A seed decides everything: the kind of program, its hosts and the layers between them, what it does and when, and
// each fault. A failure prints the command that replays it with a trace.
//
// # What must hold
//
// Of every program:
//
//   - Unless something was done that may end a connection, all ends well. Short counts, EINTR, EAGAIN, false or
//     late readiness, a failed accept or poll, and a short freeze or partition are no such things.
//   - No loop spins or stalls, and no descriptor, goroutine, file range or borrowed memory is left.
//
// Of two streams, with filters, TLS or a relay between them:
//
//   - What an end receives is a prefix of what the other wrote, and all of it at end of file.
//   - Closed runs once and last, and the other callbacks only when their contracts allow.
//   - Deferred replies and remote writes keep their places, and two ends that both answer from Data get through.
//   - Each loop ends by itself.
//
// Of an HTTP client and a server, with or without a gateway:
//
//   - A request gets its own response. A body arrives as a prefix, and whole if it is said to be complete.
//   - A POST reaches the handler at most once.
//   - Each request ends exactly once at the client, and at the server unless that crashes.
//
// Of a WebSocket, likewise with or without a gateway:
//
//   - The messages that an end receives are a prefix of those that the other sent, and all of them if it is told of
//     the other's close.
//   - Open runs first, and Closed once and last.
package faulttest
