// Command peers runs an echo server on one loop of a Go peer, written as that peer's examples are.
//
//	peers gnet|nbio|netpoll|net|net-busy|net-udp PORT
//	peers net-tls PORT CERT KEY
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/netip"
	"os"

	"github.com/cloudwego/netpoll"
	"github.com/lesismal/nbio"
	"github.com/panjf2000/gnet/v2"

	"example.com/eddy/bench/turn"
)

func main() {
	switch addr := "127.0.0.1:" + os.Args[2]; os.Args[1] {
	case "gnet":
		turn.Check(gnet.Run(&gnetEcho{}, "tcp://"+addr, gnet.WithTCPNoDelay(gnet.TCPNoDelay), gnet.WithReuseAddr(true), gnet.WithReusePort(true)))
	case "nbio":
		serveNbio(addr)
	case "netpoll":
		serveNetpoll(addr)
	case "net":
		serveNet(turn.Must(net.Listen("tcp", addr)))
	case "net-busy":
		turn.OccupyEveryP()
		serveNet(turn.Must(net.Listen("tcp", addr)))
	case "net-tls":
		cert := turn.Must(tls.LoadX509KeyPair(os.Args[3], os.Args[4]))
		serveNet(turn.Must(tls.Listen("tcp", addr, &tls.Config{Certificates: []tls.Certificate{cert}})))
	case "net-udp":
		serveUDP(addr)
	}
	log.Fatalf("%s is not serving", os.Args[1])
}

type gnetEcho struct{ gnet.BuiltinEventEngine }

func (*gnetEcho) OnTraffic(c gnet.Conn) gnet.Action {
	p, _ := c.Next(-1)
	_, _ = c.Write(p)
	return gnet.None
}

func serveNbio(addr string) {
	engine := nbio.NewEngine(nbio.Config{Network: "tcp", Addrs: []string{addr}, NPoller: 1})
	engine.OnData(func(c *nbio.Conn, p []byte) { _, _ = c.Write(p) })
	turn.Check(engine.Start())
	select {}
}

func serveNetpoll(addr string) {
	loop := turn.Must(netpoll.NewEventLoop(func(_ context.Context, c netpoll.Connection) error {
		in, out := c.Reader(), c.Writer()
		p, _ := in.Next(in.Len())
		_, _ = out.WriteBinary(p)
		return errors.Join(out.Flush(), in.Release())
	}))
	turn.Check(loop.Serve(turn.Must(netpoll.CreateListener("tcp", addr))))
}

func serveNet(listener net.Listener) {
	for {
		c := turn.Must(listener.Accept())
		go func() {
			defer c.Close()
			for p := make([]byte, 16<<10); ; {
				n, err := c.Read(p)
				if err != nil {
					return
				}
				_, _ = c.Write(p[:n])
			}
		}()
	}
}

func serveUDP(addr string) {
	c := turn.Must(net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.MustParseAddrPort(addr))))
	for p := make([]byte, 64<<10); ; {
		n, from, err := c.ReadFromUDPAddrPort(p)
		turn.Check(err)
		_, _ = c.WriteToUDPAddrPort(p[:n], from)
	}
}
