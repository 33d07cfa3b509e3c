package link

import (
	"context"
	mathrand "math/rand/v2"
	"time"

	"edged/internal/protocol/problem"
)

// upkeepEvery bounds how long a connected device goes without checking its keys and its certificate.
const upkeepEvery = time.Hour

func (s *session) acceptAssignments(online context.Context) {
	upkeep := time.NewTimer(mathrand.N(s.interval()) + s.interval())
	defer upkeep.Stop()
	for {
		select {
		case <-online.Done():
			return
		case <-upkeep.C:
			s.keepUp(online)
			upkeep.Reset(upkeepEvery - mathrand.N(upkeepEvery/2))
		case payload := <-s.assignments:
			s.accept(online, payload)
		}
	}
}

func (s *session) accept(online context.Context, payload []byte) {
	assignment, err := s.store.Accept(online, s.fetcher.fetch, s.who.id, payload)
	if err != nil {
		// Reporting only a new problem keeps device and controller from answering each other for ever.
		if s.problems.Set(problem.Assignment, "", err) {
			s.changed.raise()
		}
		return
	}
	s.problems.Clear(problem.Assignment, "")
	s.updater.Assign(online, s.fetcher.fetch, assignment)
	s.applySettings(assignment.Settings)
	s.assigned.Store(true)
	s.changed.raise()
}

func (s *session) keepUp(online context.Context) {
	if err := s.store.FollowKeys(online, s.fetcher.fetch); err != nil && online.Err() == nil {
		s.config.Log.Warn("cannot check the fleet's keys", "error", err)
	}
	if err := s.renewCertificate(online, s.fetcher.fetch); err != nil && online.Err() == nil {
		s.config.Log.Warn("cannot renew the device's certificate", "error", err)
	}
}
