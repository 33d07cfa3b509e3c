package signing

import (
	"context"
	"crypto/ed25519"
	"fmt"

	"edged/internal/protocol"
	"edged/ota/internal/blob"
	"edged/ota/internal/index"
	"edged/ota/internal/online"
	"edged/ota/internal/pack"
	"edged/ota/keyring"
	"edged/ota/trust"
)

// Attachment is a set of hashed files, to go with a request.
type Attachment struct {
	packed *pack.Release
	index  []byte
}

// OpenAttachment hashes the files at these slash paths under dir.
func OpenAttachment(ctx context.Context, dir string, paths []string) (*Attachment, error) {
	packed, err := pack.OpenFiles(ctx, dir, paths)
	if err != nil {
		return nil, err
	}
	encoded, err := packed.Index.Encode()
	if err != nil {
		packed.Close()
		return nil, err
	}
	return &Attachment{packed, encoded}, nil
}

// Close closes the files.
func (a *Attachment) Close() { a.packed.Close() }

// Put stores each content as a blob, in a place that holds none yet.
type Put func(ctx context.Context, contents [][]byte) error

type emptySink struct{ put Put }

func (emptySink) Missing(_ context.Context, hashes []string) ([]string, error) { return hashes, nil }

func (s emptySink) Put(ctx context.Context, contents [][]byte) error { return s.put(ctx, contents) }

// Upload sends every blob. progress, if not nil, follows it in bytes.
func (a *Attachment) Upload(ctx context.Context, put Put, progress func(done, total int64)) error {
	if err := put(ctx, [][]byte{a.index}); err != nil {
		return err
	}
	return a.packed.Upload(ctx, emptySink{put}, progress)
}

// Attach signs the files for one request, as its protocol.Request.Attachment. The list of releases stays as it is.
func (s *Signer) Attach(a *Attachment, request protocol.Request) ([]byte, error) {
	keys, err := s.enoughKeys()
	if err != nil {
		return nil, err
	}
	signed := index.Attachment{Request: request, Index: blob.Sum(a.index), Annex: blob.Sum(a.packed.Annex)}
	return online.Seal(trust.Attachment, signed, keys...)
}

// CanAttach fails unless Attach has the keys that it needs.
func (s *Signer) CanAttach() error {
	_, err := s.enoughKeys()
	return err
}

// enoughKeys wants them all here, since a request does not last while signatures are collected.
func (s *Signer) enoughKeys() ([]ed25519.PrivateKey, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	keys, err := s.ring.Keys(keyring.Targets, s.ring.Root)
	if err != nil {
		return nil, err
	}
	needed := s.ring.Root.Signed.Roles[keyring.Targets].Threshold
	if len(keys) < needed {
		return nil, fmt.Errorf("a device runs only what %d targets keys have signed, and the operator's folder holds %d", needed, len(keys))
	}
	return keys, nil
}
