package agent

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"edged/agent/governor"
	"edged/agent/internal/learned"
	"edged/internal/backoff"
)

// What the governor has learned is looked at this often, and stored if it has changed, though at most once
// in storeEvery and again when the daemon stops. That is a few hundred bytes, which an SD card can bear for ever.
const lookEvery, storeEvery = time.Minute, time.Hour

// recall gives the governor what an earlier run learned of this board, if that can be had.
func (h *heat) recall(stateDir string) {
	h.learned = learned.File{Path: filepath.Join(stateDir, learned.Name), Board: h.latest.Load().Board}
	known, err := h.learned.Load()
	switch {
	case err == nil:
		h.policy.Remember(known)
		h.log.Info("the governor remembers how this board heats", "file", h.learned.Path)
	case !errors.Is(err, fs.ErrNotExist):
		h.log.Warn("the governor will learn the board afresh", "cause", err)
	}
}

// keepKnowledge runs apart from the governor, since a card can take seconds over a write.
func (h *heat) keepKnowledge(ctx context.Context) {
	var stored time.Time
	for backoff.Sleep(ctx, lookEvery) {
		if (stored.IsZero() || time.Since(stored) >= storeEvery) && h.store(h.latest.Load().knowledge) {
			stored = time.Now()
		}
	}
	h.store(h.latest.Load().knowledge)
}

// store reports whether it tried to write.
func (h *heat) store(known *governor.Knowledge) bool {
	if known == nil || h.learned.Holds(known) {
		return false
	}
	err := h.learned.Save(known)
	if err != nil {
		h.log.Warn("cannot keep what the governor has learned, so it will start afresh next time", "cause", err)
	}
	return true
}
