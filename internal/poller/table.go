package poller

import "time"

// A table holds something for each descriptor. Those are small numbers on every system.
type table[T any] []T

// get returns the zero value for a descriptor that was never set.
func (t table[T]) get(fd int) (value T) {
	if uint(fd) < uint(len(t)) {
		value = t[fd]
	}
	return value
}

// set is for a descriptor that has been found good, or that is in the table.
func (t *table[T]) set(fd int, value T) {
	*t = append(*t, make([]T, max(fd+1-len(*t), 0))...)
	(*t)[fd] = value
}

// timeUntil returns the timeout for a deadline, rounded up to a whole unit. It is at most a day,
// which every kernel takes.
func timeUntil(deadline int64, unit time.Duration) time.Duration {
	if deadline == NoWait {
		return 0
	}
	left := min(max(time.Duration(deadline-Now()), 0), 24*time.Hour)
	return (left + unit - 1).Truncate(unit)
}
