// Package cli gives the examples one way to start and to fail.
package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"example.com/eddy"
)

type usageError struct{ error }

// Usagef returns an error that blames the command line.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main parses the flags and calls run. A failure is one line on standard error, and exit status 2
// if the command line is at fault, or else 1. A loop's panic comes with its stack.
func Main(name string, run func() error) {
	MainWithArgs(name, func(args []string) error {
		if len(args) > 0 {
			return Usagef("unexpected argument %q", args[0])
		}
		return run()
	})
}

// MainWithArgs is Main for a program that takes arguments after its flags.
func MainWithArgs(name string, run func(args []string) error) {
	log.SetFlags(0)
	log.SetPrefix(name + ": ")
	flag.CommandLine.Init(name, flag.ContinueOnError)
	flag.CommandLine.SetOutput(io.Discard)
	err := flag.CommandLine.Parse(os.Args[1:])
	switch {
	case errors.Is(err, flag.ErrHelp):
		flag.CommandLine.SetOutput(os.Stdout)
		fmt.Printf("Usage of %s:\n", name)
		flag.PrintDefaults()
		return
	case err != nil:
		err = usageError{err}
	default:
		err = run(flag.Args())
	}
	if errors.As(err, new(usageError)) {
		log.Printf("%v (see -help)", err)
		os.Exit(2)
	}
	if p, ok := errors.AsType[*eddy.PanicError](err); ok {
		log.Fatalf("%v\n\n%s", err, p.Stack)
	}
	if err != nil {
		log.Fatal(err)
	}
}
