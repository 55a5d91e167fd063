package eddytest

// descriptors finds none. Windows has no documented list of a process's handles, and their count
// rises whenever the runtime starts a thread.
func descriptors() map[string]string { return nil }
