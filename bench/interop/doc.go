// Package interop tests both roles of package websocket against gorilla and gws. It is in this module so that
// they stay out of Eddy's.
package interop
