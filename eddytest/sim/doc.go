// Package sim runs programs on a simulated network, so that a test of a whole cluster takes milliseconds and
// repeats exactly from a seed.
//
// A program that takes an [*eddy.Loop] or an [*eddy.Group] runs unchanged, with the real code of packages stream,
// packet, tlsstream, web and websocket. The simulation replaces what lies beneath them: clocks, sockets, name
// lookup and the scheduling of goroutines. It runs one thing at a time, in an order drawn from the seed, and lets
// time pass only when everything is idle.
//
// # Environment variables
//
//	EDDY_SEED=N      run only seed N
//	EDDY_SEEDS=N     run N seeds, from EDDY_SEED if that is set too
//	EDDY_TRACE=FILE  write the events of the last seed that runs to FILE
//
// # What a program must leave to the simulation
//
// A seed repeats if the program takes its time from its loop, its deadlines from [eddy.Loop.WithTimeout] and its
// random numbers from [Sim.Rand] or crypto/rand; if it starts work elsewhere only through a pool; and if it does
// not act in the order of a map. [Config.Twice] finds where it strays. A job may wait for a loop through a Remote,
// but waiting on a channel or a lock blocks the whole simulation.
//
// Child processes, signals, watched paths, real descriptors, multicast, Unix datagrams and package netconn fail with
// [errors.ErrUnsupported], and a mounted net/http handler panics. Files, package net and a loop from [eddy.New]
// are real, and no part of the simulation.
package sim
