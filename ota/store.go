package ota

import (
	"context"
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
	metadataDir  = "metadata"
)

// Source reads a repository file of at most limit bytes. If there is no such
// file, its error matches fs.ErrNotExist. It is called from many goroutines.
type Source func(ctx context.Context, path string, limit int64) ([]byte, error)

// Store is a device's folder of verified releases.
type Store struct {
	dir     string
	trust   trust.Client
	garbled error // why the state was started afresh

	mu    sync.Mutex
	state storeState
}

// storeState is replaced in one rename, which is what switches a release.
type storeState struct {
	Sequence int64             `json:"sequence"`
	Signer   ed25519.PublicKey `json:"signer,omitempty"` // of the assignment with that sequence
	Models   map[string]slot   `json:"models"`
}

// TrustRoot makes the store in dir trust a TUF root, and forget any other.
func TrustRoot(dir string, root []byte) error {
	if _, err := trust.ParseRoot(root); err != nil {
		return fmt.Errorf("read the fleet's root: %w", err)
	}
	if err := trust.Put(filepath.Join(dir, metadataDir), trust.RootFile, root); err != nil {
		return err
	}
	durable.KeepSpare(filepath.Join(dir, metadataDir, trust.RootFile))
	return nil
}

// OpenStore changes nothing on disk. Garbled state gives way to its spare copy, or else counts
// as empty, so that the device can fetch its releases again; Installed reports that.
func OpenStore(dir string) (*Store, error) {
	s := &Store{dir: dir, trust: trust.Client{Dir: filepath.Join(dir, metadataDir)}}
	_, err := durable.ReadOrSpare(filepath.Join(dir, stateFile), func(path string) error {
		s.state = storeState{}
		return format.Load(path, stateVersion, &s.state)
	}, format.ErrNewer)
	var unreadable *fs.PathError
	switch {
	case err == nil, errors.Is(err, fs.ErrNotExist):
	case errors.Is(err, format.ErrNewer), errors.As(err, &unreadable):
		return nil, err
	default:
		s.state, s.garbled = storeState{}, fmt.Errorf("the releases must be fetched again: %w", err)
	}
	return s, nil
}

func (s *Store) snapshot() storeState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

// save needs s.mu. Maps and slices in a saved state are never changed.
func (s *Store) save(next storeState) error {
	path := filepath.Join(s.dir, stateFile)
	if err := format.Save(path, stateVersion, next); err != nil {
		return err
	}
	durable.KeepSpare(path)
	s.state, s.garbled = next, nil
	return nil
}

// Sequence is that of the newest assignment accepted.
func (s *Store) Sequence() int64 { return s.snapshot().Sequence }

// FollowKeys learns of keys that the operator has added or revoked.
func (s *Store) FollowKeys(ctx context.Context, from Source) error {
	_, err := s.trust.RefreshRoot(ctx, trust.Fetch(from))
	return err
}

// Accept verifies that an assignment is authentic, is meant for device and is no replay.
func (s *Store) Accept(ctx context.Context, from Source, device string, payload []byte) (Assignment, error) {
	root, err := s.trust.Root()
	if err != nil {
		return Assignment{}, err
	}
	var a Assignment
	signer, err := trust.Assignment.Unseal(root, payload, &a)
	if errors.Is(err, trust.ErrForeign) {
		if rotated, rootErr := s.trust.RefreshRoot(ctx, trust.Fetch(from)); rootErr == nil {
			root = rotated
			signer, err = trust.Assignment.Unseal(root, payload, &a)
		}
	}
	if err != nil {
		return Assignment{}, err
	}
	if a.Device != device {
		return Assignment{}, fmt.Errorf("the assignment is meant for another device, %.40q", a.Device)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.state.withoutRevoked(root)
	switch {
	case a.Sequence < next.Sequence:
		return Assignment{}, fmt.Errorf("assignment %d is a replay: the device holds %d", a.Sequence, next.Sequence)
	case a.Sequence > next.Sequence:
		next.Sequence, next.Signer = a.Sequence, signer
		if err := s.save(next); err != nil {
			return Assignment{}, err
		}
	}
	return a, nil
}

// withoutRevoked forgets the numbers that a revoked key chose, since a thief may have used them all up.
func (state storeState) withoutRevoked(root *trust.Root) storeState {
	if state.Signer == nil || trust.Vouches(root, metadata.TIMESTAMP, state.Signer) {
		return state
	}
	models := map[string]slot{}
	for name, held := range state.Models {
		held.Since = 0
		models[name] = held
	}
	return storeState{Models: models}
}

// Installed hashes the committed releases again, needing neither network nor
// clock. Where one is damaged, the previous one stands in. The good ones are
// returned even with an error.
func (s *Store) Installed() (good []Release, err error) {
	s.mu.Lock()
	problems, models := []error{s.garbled}, s.state.Models
	s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(models)) {
		for _, r := range models[name].releases() {
			err := s.verify(r)
			if err == nil {
				good = append(good, r)
				break
			}
			problems = append(problems, fmt.Errorf("the stored copy of %s is damaged: %w", r, err))
		}
	}
	return good, errors.Join(problems...)
}
