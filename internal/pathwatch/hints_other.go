//go:build !linux

package pathwatch

import "errors"

// Hints exist only on Linux, so no method is ever called.
type Hints struct{}

type subjectWatches struct{} //nolint:unused // a Target has this field on every system

func openHints() (*Hints, error) { return nil, errors.ErrUnsupported }

//revive:disable:exported

func (*Hints) FD() int       { return -1 }
func (*Hints) Watch(*Target) {}
func (*Hints) Drop(*Target)  {}
func (*Hints) Read()         {}
func (*Hints) Close()        {}
