//go:build linux || darwin || solaris

package sock

import "golang.org/x/sys/unix"

// The message is an in_pktinfo: an interface's index, a source address and a destination address.
// Where the option is called IP_RECVPKTINFO, it has the same number.
var format4 = controlFormat{
	level: unix.IPPROTO_IP, option: unix.IP_PKTINFO,
	kind: unix.IP_PKTINFO, size: unix.SizeofInet4Pktinfo, source: 4, dest: 8,
}
