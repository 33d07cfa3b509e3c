package relay

import (
	"context"
	"fmt"
	"time"

	"edged/internal/backoff"
)

const (
	watchEvery  = 5 * time.Second
	pingTimeout = 4 * time.Second
)

// watch tells the registry of devices when devices cannot be heard although the session has not ended, until ctx ends.
// MQTT's own keep-alive takes up to 45 s to notice a dead connection, and never notices a broker that admits nobody.
func (s *session) watch(ctx context.Context) {
	watchLink(ctx, s.checkLink, func(problem error) {
		s.Devices.SetLinked(problem == nil)
		if problem == nil {
			s.Log.Info("the broker works again")
			return
		}
		s.Log.Error("devices cannot be heard; their silence will not count against a release", "error", problem)
	})
}

// watchLink calls changed each time that check begins to fail, or ceases to.
func watchLink(ctx context.Context, check func(context.Context) error, changed func(problem error)) {
	working := true
	for backoff.Sleep(ctx, watchEvery) {
		problem := check(ctx)
		if ctx.Err() == nil && working != (problem == nil) {
			working = problem == nil
			changed(problem)
		}
	}
}

func (s *session) checkLink(ctx context.Context) error {
	soon, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	err := s.conn.Ping(soon)
	if err != nil {
		return fmt.Errorf("the broker does not answer the controller: %w", err)
	}
	err = s.Probe(ctx)
	if err != nil {
		err = s.Probe(ctx) // one lost attempt is no outage
	}
	if err != nil {
		return fmt.Errorf("the broker admits no new client, as when its disk is full or it may open no more files: %w", err)
	}
	return nil
}
