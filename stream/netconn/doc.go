// Package netconn presents a stream as a [net.Conn], and a server as a [net.Listener], to code that
// blocks, such as package net/http. The loops still do all the input and output.
//
// Apart from [New], everything here is safe from any goroutine. Calls that wait for a loop, which
// are Read, Write, Accept and a listener's Close, must not come from that loop. Bytes are copied
// both ways, so the caller's slices stay its own.
package netconn
