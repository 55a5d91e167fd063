// Package stream runs buffered two-way connections on an event loop.
//
// A [Stream] calls its [Handler] as bytes arrive, and queues what is written to it until the peer
// can take it. Streams come from [Listen], [Dial], [Adopt], [Pair], [Pipe] and [Stack], and all behave
// alike. [Relay] joins two of them, and a [Server] accepts for one loop or several, and shuts down gracefully.
//
// # Goroutines
//
// Streams, listeners and rate groups belong to their loop's goroutine and take no locks, and so do
// the functions that are given a loop or a stream. Callbacks run from the loop, never inside a call
// that the program makes, so every method is safe to call from any callback.
//
// A [Remote], a [Reply], a [Server] and the functions that make a server are safe from any goroutine.
//
// # Who owns the bytes
//
// Bytes that [Input] shows are borrowed until the current callback returns, and must not be
// changed. To keep them, copy them or use [Input.MoveTo]. Bytes that are written are copied before
// the call returns, except by [Stream.WriteBuffer] and [Stream.WriteShared], which hand over or share
// a buffer's memory.
//
// # Memory
//
// An idle stream holds no buffer. What a stream can pile up is bounded by default, in both
// directions and for the loop as a whole: see [Config]. A stream that passes a limit ends with an
// error that names it. It never stalls silently, and never leaves a gap in its bytes.
package stream
