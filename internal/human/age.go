package human

import (
	"fmt"
	"time"
)

// Age writes a duration in the largest unit that it holds twice, such as "90s" or "3h".
func Age(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		return fmt.Sprintf("%dd", d/day)
	case d >= 2*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d >= 2*time.Minute:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return fmt.Sprintf("%ds", max(d, 0)/time.Second)
}

// Ago writes how long ago t was, or a dash for the zero time.
func Ago(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return Age(time.Since(t)) + " ago"
}
