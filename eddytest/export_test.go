package eddytest

// LeakTimeout lets the tests of leaks fail quickly.
var LeakTimeout = &leakTimeout
