//go:build !linux

package child

import "errors"

func openPidfd(int) (fd int, release func(), err error) { return -1, nil, errors.ErrUnsupported }
