package ota

import (
	"time"

	"edged/internal/protocol"
)

// SetClock replaces the system's clock. Call it before the store is used.
func (s *Store) SetClock(now func() time.Time) { s.trust.Now = now }

// Metadata gives the versions of the signed metadata on a device.
type Metadata = protocol.Metadata

// Metadata is for Repository.Report. It is cheap, and does not wait for a download.
func (s *Store) Metadata() Metadata { return s.trust.Metadata() }

// RootsFrom returns the roots that Repository.Report has asked for, to go in the next report.
func (s *Store) RootsFrom(version int64) [][]byte { return s.trust.RootsFrom(version) }
