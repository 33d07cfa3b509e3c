package ota

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"edged/internal/format"
	"edged/ota/internal/blob"
	"edged/ota/internal/bundle"
	"edged/ota/internal/download"
	"edged/ota/internal/index"
	"edged/ota/internal/signed"
	"edged/ota/trust"
)

// Bundle is a release that came without a network. Its order has been verified, and its files are still to be read.
type Bundle struct {
	// Assigned has as its Rollout minus the order's number, from Repository.Next.
	Assigned

	store   *Store
	header  bundle.Header
	targets *trust.Targets
	archive *tar.Reader
}

// OpenBundle verifies that a bundle is authentic, is meant for device, has not expired and is no replay.
func (s *Store) OpenBundle(ctx context.Context, device string, from io.Reader) (*Bundle, error) {
	b := &Bundle{store: s, archive: tar.NewReader(from)}
	if entry, err := b.archive.Next(); err != nil || entry.Name != bundle.HeaderName {
		return nil, errors.New("this is not a bundle, or its start is missing: make one with 'edgectl bundle'")
	} else if data, err := b.read(entry, bundle.MaxHeaderBytes); err != nil {
		return nil, err
	} else if err := format.Unmarshal(data, bundle.Version, &b.header); err != nil {
		return nil, fmt.Errorf("the bundle's header cannot be read: %w", err)
	}
	order, own, newest, err := s.trust.Verify(ctx, b.header.Carried)
	if err != nil {
		return nil, err
	}
	b.targets = own
	b.Order = cmp.Or(order.Number, order.Issued.UnixMilli()) // a bundle without a number is placed by its date
	b.Rollout = -b.Order
	if err := json.Unmarshal(order.Release, &b.Release); err != nil {
		return nil, err
	}
	if len(order.Devices) > 0 && !slices.Contains(order.Devices, device) {
		return nil, errors.New("the bundle is meant for other devices: make one that names this device, or none")
	}
	root, err := s.trust.Root()
	if err != nil {
		return nil, err
	}
	if s.ledger.Overtaken(root, b.Release, b.Order) {
		return nil, fmt.Errorf("the bundle of %s is a replay: the device has had a later order for that model; make a new bundle to go back to it", b.Release)
	}
	if err := signed.Check(b.Release, newest); err != nil {
		return nil, err
	}
	return b, nil
}

// Stage reads the rest of the bundle into the store, as Store.StageWith would fetch it.
func (b *Bundle) Stage(ctx context.Context, options StageOptions) error {
	return b.store.stage(ctx, &download.Job{Fetch: b.fetch, Window: 1}, b.targets, b.Release, options)
}

func (b *Bundle) fetch(ctx context.Context, path string, limit int64) ([]byte, error) {
	if digest, _ := blob.ParseHash(b.Digest); path == index.Path(b.Name, b.Version, digest) {
		return b.header.Index, nil
	}
	if hash, err := signed.Annex(b.Release, b.targets); err == nil && path == hash.Path() {
		return blob.Plain(b.header.Annex), nil
	}
	for ctx.Err() == nil {
		entry, err := b.archive.Next()
		if err != nil {
			return nil, incomplete(err)
		}
		if entry.Name == path {
			return b.read(entry, limit)
		}
	}
	return nil, ctx.Err()
}

func (b *Bundle) read(entry *tar.Header, limit int64) ([]byte, error) {
	if entry.Size > limit {
		return nil, fmt.Errorf("%s is longer than the %d bytes that it may have: the bundle was damaged or altered", entry.Name, limit)
	}
	data, err := io.ReadAll(b.archive)
	if err != nil {
		return nil, incomplete(err)
	}
	return data, nil
}

func incomplete(cause error) error {
	return fmt.Errorf("the bundle is incomplete or damaged: copy it again, and what has been read is kept (%w)", cause)
}
