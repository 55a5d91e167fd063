//go:build !linux

package sock

// ReadAny reads a descriptor of any kind.
func ReadAny(fd int, p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	kind, err := prepareAny(fd)
	if err != nil {
		return 0, err
	}
	return exported(OS.Read(fd, kind, p))
}

// WriteAny writes a descriptor of any kind.
func WriteAny(fd int, p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	kind, err := prepareAny(fd)
	if err != nil {
		return 0, err
	}
	return writeRest(fd, kind, p, 0)
}
