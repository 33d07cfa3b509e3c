// Package ledger records which releases a device serves, which it would go back to, and which have failed.
//
// Every order to serve or to remove a model has a number from the controller, whether it came by a rollout
// or by a bundle. A device goes by the latest that has been neither withdrawn nor found to fail.
package ledger

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"edged/internal/durable"
	"edged/ota/trust"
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
	// Order rises with each order that the controller gives. One without a number gives way to any other.
	Order int64 `json:"order,omitempty"`
	// AnyAnswers says that the rollout's answers gate is off, so the device does not judge them either.
	AnyAnswers bool `json:"any_answers,omitempty"`
}

// same tells a repeat of an order from a new one for the same release.
func (a Assigned) same(other Assigned) bool {
	numbered := a.Order != 0 && other.Order != 0
	return a.Release == other.Release && a.Rollout == other.Rollout && (!numbered || a.Order == other.Order)
}

// Ledger is safe for concurrent use.
type Ledger struct {
	dir    string
	verify func(Release) error

	mu      sync.Mutex
	state   state
	unsaved bool  // the disk has yet to take state
	garbled error // why the state was started afresh
}

// state is replaced in one rename, which is what switches a release. Its maps and slices are never changed in place.
type state struct {
	sequence int64
	signer   ed25519.PublicKey // the online key that chose its numbers
	models   map[string]slot
}

// Open changes nothing on disk. verify says why a stored release is not whole.
func Open(dir string, verify func(Release) error) (*Ledger, error) {
	l := &Ledger{dir: dir, verify: verify}
	if err := l.load(); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Ledger) snapshot() state {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

func (l *Ledger) slot(name string) slot { return l.snapshot().models[name] }

// with returns the state as change leaves one model, and whether that differs.
func (s state) with(name string, change func(*slot)) (next state, changed bool) {
	held := s.models[name].clone()
	change(&held)
	if reflect.DeepEqual(held.clone(), s.models[name].clone()) {
		return s, false
	}
	next = s
	next.models = map[string]slot{}
	maps.Copy(next.models, s.models)
	next.models[name] = held
	return next, true
}

// record makes a change only if the disk takes it.
func (l *Ledger) record(name string, change func(*slot)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	next, changed := l.state.with(name, change)
	if !changed {
		return nil
	}
	return l.save(next)
}

// force makes a change whatever the disk does, since no disk may keep a device from going back. Flush tries the disk again.
func (l *Ledger) force(name string, change func(*slot)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if next, changed := l.state.with(name, change); changed {
		l.adopt(next)
	}
}

// adopt needs l.mu.
func (l *Ledger) adopt(next state) {
	l.state = next
	l.unsaved = l.save(next) != nil
}

// Flush writes what the disk has so far refused, or has garbled.
func (l *Ledger) Flush() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.unsaved {
		return nil
	}
	return l.save(l.state)
}

// Garbled says why the device has forgotten its releases, if it has.
func (l *Ledger) Garbled() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.garbled
}

// Sequence is that of the newest assignment accepted.
func (l *Ledger) Sequence() int64 { return l.snapshot().sequence }

// Advance records an authentic assignment's number, unless it is a replay.
func (l *Ledger) Advance(root *trust.Root, sequence int64, signer ed25519.PublicKey) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.forgetRevoked(root)
	next := l.state
	if sequence < next.sequence {
		return fmt.Errorf("assignment %d is a replay: the device holds %d", sequence, next.sequence)
	}
	if sequence > next.sequence {
		next.sequence = sequence
		next.signer = signer
		l.adopt(next)
	}
	return nil
}

// Overtaken reports whether a bundle of r, with this number, is older than the device's last order for its model.
// A bundle of the release that the device goes by is no replay, since it changes nothing.
func (l *Ledger) Overtaken(root *trust.Root, r Release, order int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.forgetRevoked(root)
	held := l.state.models[r.Name]
	wanted, _ := held.wanted()
	return order < held.Since && wanted.Release != r
}

// forgetRevoked needs l.mu. It drops the numbers that a revoked key chose, since a thief may have used them all up.
func (l *Ledger) forgetRevoked(root *trust.Root) {
	keys := trust.KeysOf(root, metadata.TIMESTAMP)
	switch {
	case len(keys) == 0:
	case l.state.signer == nil:
		l.state.signer = keys[0]
	case !trust.Vouches(root, metadata.TIMESTAMP, l.state.signer):
		next := state{signer: keys[0], models: map[string]slot{}}
		for name, held := range l.state.models {
			next.models[name] = held.unnumbered()
		}
		l.adopt(next)
	}
}

// Models names the models that the device has had orders for.
func (l *Ledger) Models() []string { return slices.Sorted(maps.Keys(l.snapshot().models)) }

// Installed returns each model's best release that is whole, even with an error.
func (l *Ledger) Installed() (good []Release, err error) {
	problems := []error{l.Garbled()}
	for _, name := range l.Models() {
		for _, e := range l.Choices(name) {
			if e.Deleted {
				continue
			}
			err := l.verify(e.Release)
			if err == nil {
				good = append(good, e.Release)
				break
			}
			problems = append(problems, fmt.Errorf("the stored copy of %s is damaged: %w", e.Release, err))
		}
	}
	return good, errors.Join(problems...)
}

// Sweep deletes what interrupted saves left behind, and returns the releases whose files must be kept.
func (l *Ledger) Sweep() (keep []Release) {
	l.mu.Lock()
	defer l.mu.Unlock()
	durable.Sweep(l.dir)
	for _, held := range l.state.models {
		wanted, _ := held.wanted()
		for _, e := range held.History {
			if !e.Deleted || e == wanted {
				keep = append(keep, e.Release)
			}
		}
	}
	return keep
}
