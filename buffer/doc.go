// Package buffer provides a queue of bytes kept in chunks, so that bytes can
// be added at either end, moved between queues and shared among them with
// little or no copying.
//
// A chunk is a block from a process-wide pool, memory added by reference, or a
// range of a file. Where one chunk ends and the next begins never affects a
// length, a search or the content. Once the pool is warm, appending and
// discarding allocate nothing.
//
// # Views
//
// [Buffer.Front], [Buffer.Contiguous] and [Buffer.Views] return views: slices
// of the buffer's own memory. A view must not be written to, and is valid only
// until the buffer is next changed or rearranged. After that its memory may
// belong to another buffer, unless it is held by [Pins].
//
// # Memory
//
// Memory use is proportional to content. An empty buffer holds none, and a tiny
// or mostly unused chunk is copied rather than moved or left between others.
// Only the chunks at the two ends can be much larger than what they hold, and
// [Buffer.Compact] trims those. An [Account] adds up the memory of many buffers,
// and counts what they share once.
//
// A buffer that is dropped while it holds bytes is left to the garbage
// collector, and its release callbacks never run: call [Buffer.Reset] first.
//
// # Goroutines
//
// A buffer is used by one goroutine at a time, even for searching and peeking.
// The exception is the source of [Buffer.ShareTo].
//
// # Mistakes
//
// A negative count or position panics, as does growing a buffer past the
// largest int. A count of zero means none, and a count larger than the content
// means what is there.
package buffer
