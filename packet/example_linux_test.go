package packet_test

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"example.com/eddy"
	"example.com/eddy/packet"
)

// Each loop of a group has its own socket on one port.
func ExampleConfig_reusePort() {
	group, err := eddy.NewGroup(2, eddy.Config{})
	check(err)
	defer group.Close()

	handler := &packet.Handler{Data: func(_ *packet.Socket, d packet.Datagram) {
		fmt.Printf("%s\n", d.Bytes)
		group.Stop()
	}}
	address := "127.0.0.1:0"
	for _, loop := range group.Loops() {
		s, err := packet.Listen(loop, "udp", address, packet.Config{ReusePort: true})
		check(err)
		s.SetHandler(handler)
		address = s.LocalAddr().String() // with the port that the system chose
	}

	client, err := net.Dial("udp", address)
	check(err)
	defer client.Close()
	fmt.Fprint(client, "to one of them")
	check(group.Run(context.Background()))
	// Output: to one of them
}

// A member of a group on the loopback interface hears an announcement.
func ExampleSocket_JoinGroup() {
	loop := newLoop()
	defer loop.Close()
	lo, err := net.InterfaceByName("lo")
	check(err)
	group := netip.MustParseAddr("239.255.77.80")

	member, err := packet.Listen(loop, "udp4", "239.255.77.80:0", packet.Config{})
	check(err)
	check(member.JoinGroup(lo, group))
	member.SetHandler(printOne)

	announcer, err := packet.Listen(loop, "udp4", "127.0.0.1:0", packet.Config{}) // which picks the interface too
	check(err)
	check(announcer.SetMulticastTTL(0)) // for this machine only
	_, err = announcer.WriteTo([]byte("here I am"), packet.Peer{Addr: netip.AddrPortFrom(group, member.LocalAddr().Port())})
	check(err)
	announcer.Close()

	check(loop.Run(context.Background()))
	// Output: here I am
}
