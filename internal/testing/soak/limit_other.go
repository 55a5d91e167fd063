//go:build !unix

package main

import "errors"

func limitDescriptors(int) error {
	return errors.New("-web needs a limit on descriptors, and this system has none")
}
