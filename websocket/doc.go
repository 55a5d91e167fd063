// Package websocket is a WebSocket server and client on an event loop.
//
// [Upgrade] makes a [Conn] of a request to a server of package web, and [Dial] makes one to another server. A
// connection gives whole messages to its [Handler]. A [Topic] sends one message to many connections, on any loops.
//
// By default text is checked to be UTF-8, messages and backlogs are bounded, a silent peer is pinged and then dropped,
// and pages of other sites are refused. An idle connection holds no buffer, goroutine or compressor.
//
// # Goroutines
//
// A Conn belongs to its loop. Callbacks run there, never inside a call that the program makes, and must not block.
// Any goroutine may use a [Remote], or publish to a Topic.
//
// # Who owns the bytes
//
// A message that a callback is given is borrowed until that returns, and must not be changed. A message that is sent
// or published is copied before the call returns.
package websocket
