package ota

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"path/filepath"

	"edged/internal/durable"
	"edged/ota/ledger"
	"edged/ota/trust"
)

const metadataDir = "metadata"

// Source reads a repository file of at most limit bytes. If there is no such
// file, its error matches fs.ErrNotExist. It is called from many goroutines.
type Source func(ctx context.Context, path string, limit int64) ([]byte, error)

// Store is a device's folder of verified releases.
type Store struct {
	ledger *ledger.Ledger
	dir    string
	trust  trust.Client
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
	var err error
	if s.ledger, err = ledger.Open(dir, s.verify); err != nil {
		return nil, err
	}
	return s, nil
}

// Ledger records which of the store's releases serve.
func (s *Store) Ledger() *ledger.Ledger { return s.ledger }

// Sequence is that of the newest assignment accepted.
func (s *Store) Sequence() int64 { return s.ledger.Sequence() }

// FollowKeys learns of keys that the operator has added or revoked.
func (s *Store) FollowKeys(ctx context.Context, from Source) error {
	_, err := s.trust.RefreshRoot(ctx, trust.Fetch(from))
	return err
}

// Accept verifies that an assignment is authentic, is meant for device and is no replay.
func (s *Store) Accept(ctx context.Context, from Source, device string, payload []byte) (Assignment, error) {
	var a Assignment
	root, signer, err := s.unseal(ctx, from, trust.Assignment, payload, &a)
	if err != nil {
		return Assignment{}, err
	}
	if a.Device != device {
		return Assignment{}, fmt.Errorf("the assignment is meant for another device, %.40q", a.Device)
	}
	if err := s.ledger.Advance(root, a.Sequence, signer); err != nil {
		return Assignment{}, err
	}
	return a, nil
}

// unseal follows any change of keys if the root that the device holds does not vouch for the document.
func (s *Store) unseal(ctx context.Context, from Source, kind trust.Kind, payload []byte, document any) (*trust.Root, ed25519.PublicKey, error) {
	root, err := s.trust.Root()
	if err != nil {
		return nil, nil, err
	}
	signer, err := kind.Unseal(root, payload, document)
	if errors.Is(err, trust.ErrForeign) {
		if rotated, rootErr := s.trust.RefreshRoot(ctx, trust.Fetch(from)); rootErr == nil {
			root = rotated
			signer, err = kind.Unseal(root, payload, document)
		}
	}
	return root, signer, err
}

// Commit records a staged release as the one that serves its model.
func (s *Store) Commit(r Release) error { return s.ledger.Commit(Assigned{Release: r}) }

// Installed hashes the committed releases again, needing neither network nor
// clock. Where one is damaged, the previous one stands in. The good ones are
// returned even with an error.
func (s *Store) Installed() (good []Release, err error) { return s.ledger.Installed() }
