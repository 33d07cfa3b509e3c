package schedule

import (
	"context"
	"time"

	"edged/internal/backoff"
)

const quietPoll = time.Millisecond

// AwaitQuiet returns at a moment when no model of any release runs. It polls, so that requests pay nothing for it.
func (d *Device) AwaitQuiet(ctx context.Context) error {
	for !d.share.isQuiet() {
		if !backoff.Sleep(ctx, quietPoll) {
			return context.Cause(ctx)
		}
	}
	return nil
}

func (s *share) isQuiet() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running == 0
}
