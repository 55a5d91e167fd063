//go:build !eddydebug

package stream

func (*Stream) checkInvariants() {}
