//go:build !linux

package web

const openLargeFile = 0
