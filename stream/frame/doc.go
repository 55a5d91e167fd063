// Package frame cuts a stream's bytes into messages: lines, records that end in a delimiter, or
// records whose header holds their length. For other formats, [Split] takes a [bufio.SplitFunc].
//
// A [Framer] turns a function that takes one frame into a stream's Data callback, and writes frames
// in the same format. It takes linear time however the input is split, and copies a frame only to
// join its pieces.
//
// # Backpressure
//
// No frame is delivered while the stream is [stream.Stream.Paused]: by the program, because it is
// closing, or because the peer is not reading its replies. That holds from one frame to the next,
// so a thousand requests that arrive together cannot pile up a thousand replies. The rest follow
// when the stream resumes.
//
// # Bad input
//
// A frame that is too long closes the stream as soon as that is detected, after the frames before
// it have been handled. Their replies are sent, and Closed gets [ErrTooLong]. An announced length
// never causes memory to be allocated. With [Config.Overlong], a line that is too long is skipped or
// truncated instead.
//
// A frame that the end of input cuts short is not delivered, and the stream closes with
// [io.ErrUnexpectedEOF]. The exception is a last line or record that only lacks its ending: it is
// delivered from a pipe, a terminal or a file, and with [Config.AllowUnterminated] from a connection too.
//
// # Goroutines and bytes
//
// A Framer keeps its state in the stream, so any number of streams on any loops may share one, and the
// callbacks that it makes. A frame is borrowed until the function that is given it returns, and must not
// be changed.
package frame
