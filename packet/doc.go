// Package packet runs UDP sockets on an event loop.
//
// A [Socket] calls its [Handler] for each datagram that arrives, and queues what is written to it
// until the system can take it. Sockets come from [Listen], [Dial] and [Adopt]. On Linux datagrams
// move in batches.
//
// # Goroutines
//
// A socket belongs to its loop's goroutine and takes no locks. Its callbacks run from the loop,
// never inside a call that the program makes, so every method is safe to call from any callback.
//
// # Who owns the bytes
//
// The bytes of a [Datagram] are borrowed until the callback returns. Its [Peer] is a plain value,
// which may be kept to answer later. Bytes that are written are copied before the call returns.
//
// # Loss
//
// The network may drop any datagram, and so does the system when they arrive faster than they are
// read. A socket itself drops none silently. What is written is refused at once, or is handed to
// the system in order, or is reported: to the Error callback if that can run, and otherwise to Closed.
//
// # Memory
//
// An idle socket holds no buffer, for a loop's sockets share theirs. What waits to be sent is
// bounded by [Config.MaxOutput]. On Linux a datagram allocates nothing. On other Unix systems package
// syscall allocates the sender's address, and on Windows the error that ends a run of reads.
package packet
