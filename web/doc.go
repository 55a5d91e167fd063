// Package web is an HTTP/1.1 server and client on an event loop.
//
// A server gives each request to a [Handler], which replies at once or later. [Listen] makes one. [Router],
// [Files], [Mount] and [ReverseProxy] make handlers. A [Client] makes requests.
//
// # Goroutines
//
// Handlers and callbacks run on the loop of their connection, never inside a call that the program makes,
// and must not block. [Writer], [Request] and [Header] belong to that loop. Other goroutines reply through a
// [Remote].
//
// # Who owns the bytes
//
// A string that a method returns is the caller's for good. A byte slice that a method returns or a callback is
// given is borrowed until the current callback returns, except that of [Response.Body]. A slice or a string that is
// written is copied before the call returns; a buffer is moved or shared.
//
// The memory of a request is used again for later ones, but its handles are not: one that is kept past the
// request's end fails, and never reaches another.
//
// # Text stays text
//
// A name, a value, a target or a status that would break the message, as a line break would, fails the call with
// [ErrInvalid]. None of it is sent, and nothing is repaired, except under [Mount], which does as package
// net/http does.
package web
