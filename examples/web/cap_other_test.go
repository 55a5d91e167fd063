//go:build !linux || race

package main

// Only Linux can cap a process that is running, and the race detector maps several times what a program uses.
func (server) capMemory(uint64) {}
