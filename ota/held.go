package ota

import "time"

// SetClock replaces the system's clock. Call it before the store is used.
func (s *Store) SetClock(now func() time.Time) { s.trust.Now = now }
