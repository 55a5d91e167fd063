package eddytest

// Patience lets the tests of leaks fail quickly.
var Patience = &patience
