package config

import (
	"time"

	"edged/internal/tomlfile"
)

// SelfUpdate is the [self_update] table.
type SelfUpdate struct{ Soak, Deadline time.Duration }

func readSelfUpdate(t *tomlfile.Table) SelfUpdate {
	s := SelfUpdate{
		Soak:     t.Duration("soak", 10*time.Second, 0, 24*time.Hour),
		Deadline: t.Duration("deadline", 5*time.Minute, time.Second, 48*time.Hour),
	}
	if s.Soak >= s.Deadline {
		t.Refuse("soak", "is %s, so no build could pass within the deadline of %s: shorten it, or lengthen the deadline", s.Soak, s.Deadline)
	}
	return s
}
