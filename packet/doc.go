// Package packet runs UDP and Unix datagram sockets on an event loop.
//
// A [Socket] calls its [Handler] for each datagram that arrives, and queues what is written to it
// until the system can take it. Sockets come from [Listen], [Dial], [DialContext], [Adopt] and
// [AdoptFile].
//
// On Linux, UDP datagrams move in batches, and a run of them with one size and one peer passes through
// the kernel as one message (UDP_SEGMENT and UDP_GRO). That needs no setting and changes nothing that a
// handler or a peer sees, though a packet capture may show a run as one large datagram.
//
// # Goroutines
//
// A socket belongs to its loop's goroutine and takes no locks. Its callbacks run from the loop,
// never inside a call that the program makes, so every method is safe to call from any callback.
// Other goroutines use its [Remote].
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
// An idle socket holds no buffer, for a loop's sockets share theirs, though a [Remote] may keep
// 64 KiB. What waits to be sent is bounded by [Config.MaxOutput]. On Linux a UDP datagram allocates
// nothing. Otherwise package syscall allocates the sender's address, or on Windows the error that ends
// a series of reads.
package packet
