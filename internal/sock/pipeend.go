package sock

// A PipeEnd is a non-blocking end of a pipe that the library has just made. Nobody shares its open file, so
// a stream takes the descriptor as it is, without the dozen calls that inspect and reopen any other.
type PipeEnd struct {
	FD   int
	Kind Kind
}

// Close closes the descriptor.
func (p PipeEnd) Close() error { return OS.Close(p.FD) }
