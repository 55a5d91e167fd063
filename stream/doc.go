// Package stream runs buffered two-way connections on an event loop.
//
// A [Stream] calls its [Handler] as bytes arrive, and queues what is written to it until the peer
// can take it. Streams come from [Listen], [Dial], [Adopt], [Pair] and [Stack], and all behave
// alike.
//
// # Goroutines
//
// Streams and listeners belong to their loop's goroutine and take no locks. Their callbacks run
// from the loop, never inside a call that the program makes, so every method is safe to call from
// any callback.
//
// # Who owns the bytes
//
// Bytes that [Input] shows are borrowed until the current callback returns, and must not be
// changed. To keep them, copy them or use [Input.MoveTo]. Bytes that are written are copied before
// the call returns.
//
// # Memory
//
// An idle stream holds no buffer. What a stream can pile up is bounded by default, in both
// directions and for the loop as a whole: see [Config]. A stream that passes a limit ends with an
// error that names it. It never stalls silently, and never leaves a gap in its bytes.
package stream
