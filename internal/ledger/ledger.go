// Package ledger records which releases a device serves, which are on trial and which have failed.
// It is the part of an ota.Store that only the agent may use, so that its rules can change.
package ledger

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/internal/durable"
	"edged/internal/format"
	"edged/internal/trust"
)

const (
	stateVersion = 1
	stateFile    = "state.json"
)

// Release is exported as ota.Release.
type Release struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Digest  string `json:"digest"` // SHA-256 of its index
}

func (r Release) String() string { return r.Name + " " + r.Version }

// Assigned is exported as ota.Assigned.
type Assigned struct {
	Release
	Rollout int64 `json:"rollout"`
}

// Ledger is safe for concurrent use.
type Ledger struct {
	dir    string
	verify func(Release) error

	mu      sync.Mutex
	state   state
	garbled error // why the state was started afresh
}

// state is replaced in one rename, which is what switches a release.
type state struct {
	Sequence int64             `json:"sequence"`
	Signer   ed25519.PublicKey `json:"signer,omitempty"` // of the assignment with that sequence
	Models   map[string]slot   `json:"models"`
}

// Holder lets a type that embeds it give its Ledger to Of, and to nobody outside this module.
type Holder struct{ ledger *Ledger }

func (h Holder) held() *Ledger { return h.ledger }

// Of returns the ledger of an ota.Store.
func Of(store interface{ held() *Ledger }) *Ledger { return store.held() }

// Open changes nothing on disk. verify says why a stored release is not whole.
func Open(dir string, verify func(Release) error) (Holder, error) {
	l := &Ledger{dir: dir, verify: verify}
	_, err := durable.ReadOrSpare(filepath.Join(dir, stateFile), func(path string) error {
		l.state = state{}
		return format.Load(path, stateVersion, &l.state)
	}, format.ErrNewer)
	var unreadable *fs.PathError
	switch {
	case err == nil, errors.Is(err, fs.ErrNotExist):
	case errors.Is(err, format.ErrNewer), errors.As(err, &unreadable):
		return Holder{}, err
	default:
		l.state, l.garbled = state{}, fmt.Errorf("the releases must be fetched again: %w", err)
	}
	return Holder{l}, nil
}

func (l *Ledger) snapshot() state {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

// save needs l.mu. Maps and slices in a saved state are never changed.
func (l *Ledger) save(next state) error {
	path := filepath.Join(l.dir, stateFile)
	if err := format.Save(path, stateVersion, next); err != nil {
		return err
	}
	durable.KeepSpare(path)
	l.state, l.garbled = next, nil
	return nil
}

// Sequence is that of the newest assignment accepted.
func (l *Ledger) Sequence() int64 { return l.snapshot().Sequence }

// Advance records an authentic assignment's number, unless it is a replay.
func (l *Ledger) Advance(root *trust.Root, sequence int64, signer ed25519.PublicKey) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := l.state.withoutRevoked(root)
	switch {
	case sequence < next.Sequence:
		return fmt.Errorf("assignment %d is a replay: the device holds %d", sequence, next.Sequence)
	case sequence > next.Sequence:
		next.Sequence, next.Signer = sequence, signer
		return l.save(next)
	}
	return nil
}

// Overtaken reports whether an order given after issued, in the controller's milliseconds, chose another release than r.
func (l *Ledger) Overtaken(root *trust.Root, r Release, issued int64) bool {
	held := l.snapshot().withoutRevoked(root).Models[r.Name]
	return issued < held.Since && held.Serving != r
}

// withoutRevoked forgets the numbers that a revoked key chose, since a thief may have used them all up.
func (s state) withoutRevoked(root *trust.Root) state {
	if s.Signer == nil || trust.Vouches(root, metadata.TIMESTAMP, s.Signer) {
		return s
	}
	models := map[string]slot{}
	for name, held := range s.Models {
		held.Since = 0
		models[name] = held
	}
	return state{Models: models}
}

// Installed returns each model's best release that is whole, even with an error.
func (l *Ledger) Installed() (good []Release, err error) {
	l.mu.Lock()
	problems, models := []error{l.garbled}, l.state.Models
	l.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(models)) {
		for _, r := range models[name].releases() {
			err := l.verify(r)
			if err == nil {
				good = append(good, r)
				break
			}
			problems = append(problems, fmt.Errorf("the stored copy of %s is damaged: %w", r, err))
		}
	}
	return good, errors.Join(problems...)
}

// Sweep deletes what interrupted saves left behind, and returns the releases that must be kept.
func (l *Ledger) Sweep() (keep []Release) {
	l.mu.Lock()
	defer l.mu.Unlock()
	durable.Sweep(l.dir)
	for _, held := range l.state.Models {
		keep = append(keep, held.releases()...)
	}
	return keep
}
