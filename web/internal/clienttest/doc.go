// Package clienttest holds the tests of package web's client and reverse proxy, which use only its public API.
package clienttest
