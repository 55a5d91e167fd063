package streamtest

import (
	"context"
	"net"
	"net/netip"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

// A NameServer answers every question with its addresses. With none, the name does not exist.
type NameServer struct {
	Addresses []string
	Silent    bool
}

// Resolver starts the server on the loopback address.
func (n NameServer) Resolver(t *testing.T) *net.Resolver {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	assert.OK(t, err)
	t.Cleanup(func() { conn.Close() })
	ctx := t.Context()
	go func() {
		for query := make([]byte, 1500); ctx.Err() == nil; {
			if size, from, err := conn.ReadFrom(query); err == nil && !n.Silent {
				_, _ = conn.WriteTo(n.answer(query[:size]), from)
			}
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		client, err := net.Dial("udp", conn.LocalAddr().String())
		if err == nil {
			context.AfterFunc(ctx, func() { client.Close() }) // the resolver would wait out its timeout
		}
		return client, err
	}}
}

// answer follows RFC 1035, section 4.1.
func (n NameServer) answer(query []byte) []byte {
	const header, typeA, noSuchName = 12, 1, 3
	end := header
	for query[end] != 0 {
		end += 1 + int(query[end])
	}
	kind := query[end+2]
	reply := append([]byte{query[0], query[1], 0x85, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, query[header:end+5]...)
	if len(n.Addresses) == 0 {
		reply[3] |= noSuchName
	}
	for _, text := range n.Addresses {
		if ip := netip.MustParseAddr(text); ip.Is4() == (kind == typeA) {
			reply[7]++
			reply = append(append(reply, 0xc0, header, 0, kind, 0, 1, 0, 0, 0, 60, 0, byte(ip.BitLen()/8)), ip.AsSlice()...)
		}
	}
	return reply
}
