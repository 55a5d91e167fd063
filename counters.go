package eddy

// Callbacks returns how many callbacks and posted functions the loop has begun, so a change in it
// tells one callback from the next.
func (l *Loop) Callbacks() uint64 { return l.callbacks }
