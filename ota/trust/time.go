package trust

import "time"

// MaxNumber bounds the numbers that one party takes on another's word. Any JSON reader holds twice as much exactly.
const MaxNumber = 1 << 52

// Clock tells the time. Nil is the system's.
type Clock func() time.Time

// Now reads the clock.
func (c Clock) Now() time.Time {
	if c == nil {
		return time.Now()
	}
	return c()
}

// Expiry is in the form that every TUF client reads: UTC, in whole seconds.
func (c Clock) Expiry(lifetime time.Duration) time.Time {
	return c.Now().Add(lifetime).UTC().Truncate(time.Second)
}

// Unset reports whether a reading comes from a clock that started at zero and has not been set.
func Unset(reading time.Time) bool { return reading.Year() < 1980 }
