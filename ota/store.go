package ota

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"edged/internal/format"
	"edged/ota/internal/trust"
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
	Sequence int64           `json:"sequence"`
	Models   map[string]slot `json:"models"`
}

type slot struct {
	Serving  Release `json:"serving"`
	Previous Release `json:"previous,omitzero"`
}

// TrustRoot makes the store in dir trust a TUF root, and forget any other.
func TrustRoot(dir string, root []byte) error {
	if _, err := trust.ParseRoot(root); err != nil {
		return fmt.Errorf("read the fleet's root: %w", err)
	}
	return trust.Put(filepath.Join(dir, metadataDir), trust.RootFile, root)
}

// OpenStore changes nothing on disk. Garbled state counts as empty, so that the
// device can fetch its releases again; Installed reports it.
func OpenStore(dir string) (*Store, error) {
	s := &Store{dir: dir, trust: trust.Client{Dir: filepath.Join(dir, metadataDir)}}
	var unreadable *fs.PathError
	switch err := format.Load(filepath.Join(dir, stateFile), stateVersion, &s.state); {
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

// save needs s.mu. Maps in a saved state are never changed.
func (s *Store) save(next storeState) error {
	if err := format.Save(filepath.Join(s.dir, stateFile), stateVersion, next); err != nil {
		return err
	}
	s.state = next
	return nil
}

// Sequence is that of the newest assignment accepted.
func (s *Store) Sequence() int64 { return s.snapshot().Sequence }

// Accept verifies that an assignment is authentic, is meant for device and is no replay.
func (s *Store) Accept(ctx context.Context, from Source, device string, payload []byte) (Assignment, error) {
	root, err := s.trust.Root()
	if err != nil {
		return Assignment{}, err
	}
	var a Assignment
	if err = trust.Unseal(root, payload, &a); errors.Is(err, trust.ErrForeign) {
		if rotated, rootErr := s.trust.RefreshRoot(ctx, trust.Fetch(from)); rootErr == nil {
			err = trust.Unseal(rotated, payload, &a)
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
	switch held := s.state.Sequence; {
	case a.Sequence < held:
		return Assignment{}, fmt.Errorf("assignment %d is a replay: the device holds %d", a.Sequence, held)
	case a.Sequence > held:
		if err := s.save(storeState{a.Sequence, s.state.Models}); err != nil {
			return Assignment{}, err
		}
	}
	return a, nil
}

// Commit records a staged release as the one that serves its model.
func (s *Store) Commit(r Release) error {
	held := s.snapshot().Models[r.Name]
	if held.Serving == r {
		return nil
	}
	// A damaged release is no use as a fallback, so it does not displace the previous one.
	if s.verify(held.Serving) == nil {
		held.Previous = held.Serving
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	models := map[string]slot{}
	maps.Copy(models, s.state.Models)
	models[r.Name] = slot{r, held.Previous}
	return s.save(storeState{s.state.Sequence, models})
}

// Installed hashes the committed releases again, needing neither network nor
// clock. Where one is damaged, the previous one stands in. The good ones are
// returned even with an error.
func (s *Store) Installed() (good []Release, err error) {
	problems := []error{s.garbled}
	models := s.snapshot().Models
	for _, name := range slices.Sorted(maps.Keys(models)) {
		for _, r := range []Release{models[name].Serving, models[name].Previous} {
			if r == (Release{}) {
				continue
			}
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

// Collect deletes all releases but the serving, the previous and the wanted. It must not run during Stage.
func (s *Store) Collect(wanted []Release) error {
	keep := map[string]bool{}
	for _, held := range s.snapshot().Models {
		wanted = append(slices.Clip(wanted), held.Serving, held.Previous)
	}
	for _, r := range wanted {
		keep[r.Digest], keep[r.Digest+partialSuffix] = true, true
	}
	entries, err := os.ReadDir(filepath.Join(s.dir, releasesDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !keep[entry.Name()] {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, releasesDir, entry.Name())))
		}
	}
	return err
}
