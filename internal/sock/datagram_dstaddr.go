//go:build dragonfly || freebsd || netbsd || openbsd

package sock

import "golang.org/x/sys/unix"

// The message is a bare address. For sending it is called IP_SENDSRCADDR, and has the same number.
var format4 = controlFormat{level: unix.IPPROTO_IP, option: unix.IP_RECVDSTADDR, kind: unix.IP_RECVDSTADDR, size: 4}
