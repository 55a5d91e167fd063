//go:build unix

package packet_test

const underWine = false
