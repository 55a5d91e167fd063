// Package doctest holds the tests that keep the Markdown files true to the code.
//
// A Go block is either a whole file, or declarations whose imports are left out. Each is compiled and
// vetted on its own. A name in backticks is checked if it begins with one of the module's packages or
// with a capital, so write another library's names with their package: gnet.Conn.Next.
package doctest
