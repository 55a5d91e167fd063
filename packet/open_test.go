package packet_test

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/packet"
)

func TestAdoptKeepsWhatWasUnread(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		conn := r.conn("127.0.0.1:0")
		sender := r.send(peerAt(conn).Addr, "early")
		s, err := packet.Adopt(r.loop, conn, packet.Config{})
		assert.OK(r, err)
		if err := conn.Close(); !errors.Is(err, net.ErrClosed) {
			r.Errorf("the original was left open: %v", err)
		}
		l := record(s)
		r.expect(l, "early")
		if l.peers[0] != peerAt(sender) || peer(s) != peerAt(conn) {
			r.Errorf("from %v to %v, want from %v to %v", l.peers[0], peer(s), peerAt(sender), peerAt(conn))
		}
	})
}

func TestFailedAdoptLeavesTheOriginalOpen(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		conn := r.conn("127.0.0.1:0")
		if _, err := packet.Adopt(r.loop, conn, packet.Config{MaxOutput: -1}); err == nil || !strings.Contains(err.Error(), "negative") {
			r.Errorf("a negative limit fails with %v", err)
		}
		assert.OK(r, conn.Close())
		if _, err := packet.Adopt(r.loop, conn, packet.Config{}); !errors.Is(err, net.ErrClosed) {
			r.Errorf("a closed original fails with %v", err)
		}
	})
}

func TestBadAddressesFail(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		taken := r.listen(packet.Config{}).LocalAddr().String()
		for _, c := range [][2]string{{"tcp", "127.0.0.1:0"}, {"udp", "127.0.0.1"}, {"udp4", "[::1]:0"}, {"udp", taken}} {
			if _, err := packet.Listen(r.loop, c[0], c[1], packet.Config{}); !errors.As(err, new(*net.OpError)) {
				r.Errorf("Listen%q fails with %v, want a *net.OpError", c, err)
			}
		}
		for _, to := range []netip.AddrPort{{}, netip.MustParseAddrPort("127.0.0.1:0")} {
			if _, err := packet.Dial(r.loop, to, packet.Config{}); !errors.As(err, new(*net.OpError)) {
				r.Errorf("Dial(%v) fails with %v, want a *net.OpError", to, err)
			}
		}
	})
}

func TestDebugCatchesOtherGoroutines(t *testing.T) {
	eachDatagramIO(t, func(r *rig) {
		s := r.listen(packet.Config{})
		calls := map[string]func(){
			"Listen":                  func() { _, _ = packet.Listen(r.loop, "udp", "127.0.0.1:0", packet.Config{}) },
			"Dial":                    func() { _, _ = packet.Dial(r.loop, s.LocalAddr(), packet.Config{}) },
			"Adopt":                   func() { _, _ = packet.Adopt(r.loop, nil, packet.Config{}) },
			"AdoptFile":               func() { _, _ = packet.AdoptFile(r.loop, nil, packet.Config{}) },
			"DialContext":             func() { _ = packet.DialContext(r.Context(), r.loop, "", "", packet.Config{}, nil) },
			"Socket.File":             func() { _, _ = s.File() },
			"Socket.Remote":           func() { s.Remote() },
			"Socket.SyscallConn":      func() { _, _ = s.SyscallConn() },
			"Socket.SetReadBuffer":    func() { _ = s.SetReadBuffer(1) },
			"Socket.SetKeepLoopAlive": func() { s.SetKeepLoopAlive(true) },
			"Socket.Write":            func() { _, _ = s.Write(nil) },
			"Socket.WriteTo":          func() { _, _ = s.WriteTo(nil, peer(s)) },
			"Socket.Buffered":         func() { s.Buffered() },
			"Socket.SetHandler":       func() { s.SetHandler(nil) },
			"Socket.SetPriority":      func() { s.SetPriority(1) },
			"Socket.Pause":            s.Pause,
			"Socket.Resume":           s.Resume,
			"Socket.Close":            s.Close,
		}
		r.loop.After(0, func() {
			for name, call := range calls {
				said := make(chan string)
				go func() {
					defer func() { said <- fmt.Sprint(recover()) }()
					call()
				}()
				if text := <-said; !strings.Contains(text, name+": called from another goroutine") {
					r.Errorf("%s panicked with %s", name, text)
				}
			}
			s.Close()
		})
		assert.OK(r, r.loop.Run(r.Context()))
	})
}
