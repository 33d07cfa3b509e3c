package ota

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"edged/internal/format"
	"edged/ota/internal/blob"
	"edged/ota/internal/download"
	"edged/ota/internal/index"
	"edged/ota/ledger"
	"edged/ota/trust"
)

// A bundle is a tar file: a header, then blobs in the order in which a device asks for
// them. So it can be read once from start to end, with no memory of what has gone by.
const (
	bundleVersion  = 1
	headerName     = "edged-bundle.json"
	maxHeaderBytes = 32 << 20
)

type bundleHeader struct {
	trust.Carried
	Index []byte `json:"index"`
	Annex []byte `json:"annex,omitempty"`
}

// SealBundle returns the header for Draft.WriteBundle: an order to serve a published release,
// for the devices with these IDs or else for all, and the metadata that vouches for it.
func (r *Repository) SealBundle(release Release, devices []string, lifetime time.Duration) (sealed []byte, err error) {
	err = r.change(func(a *authority, head trust.Head) error {
		if r.laterRoots(a).pending() {
			return errBehind
		}
		targets, err := r.parseList(a.root, head.Targets)
		if err != nil {
			return err
		}
		if err := checkSigned(release, targets); err != nil {
			return err
		}
		header := bundleHeader{Carried: trust.Carried{Roots: a.roots, Targets: head.Targets}}
		if header.Index, err = r.readIndex(release); err != nil {
			return err
		}
		if hash, ok := signedAnnex(release, targets); ok {
			if header.Annex, err = r.readBlob(hash); err != nil {
				return err
			}
		}
		sum := sha256.Sum256(head.Targets)
		order := trust.Order{Devices: devices, Number: r.Next(), Issued: r.clock.Now().UTC(), Expires: r.clock.Expiry(lifetime), TargetsSHA256: sum[:]}
		if order.Release, err = json.Marshal(release); err != nil {
			return err
		}
		if header.Order, err = trust.Bundle.Seal(order, a.onlineKey); err != nil {
			return fmt.Errorf("name fewer devices: %w", err)
		}
		sealed, err = format.Marshal(bundleVersion, header)
		return err
	})
	return sealed, err
}

// WriteBundle writes the draft as one file, after the header that Repository.SealBundle made for it.
func (d Draft) WriteBundle(ctx context.Context, w io.Writer, sealed []byte, progress func(done, total int64)) error {
	var header bundleHeader
	if err := format.Unmarshal(sealed, bundleVersion, &header); err != nil {
		return err
	}
	packed, indexData, err := d.pack(ctx)
	if err != nil {
		return err
	}
	defer packed.Close()
	if string(indexData) != string(header.Index) {
		return errors.New("the release's files changed after they were signed: try again once they are written")
	}
	blobs, err := packed.Walk()
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	add := func(name string, data []byte) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(data)), Mode: 0o644}); err != nil {
			return err
		}
		_, err := archive.Write(data)
		return errors.Join(err, ctx.Err())
	}
	if err := add(headerName, sealed); err != nil {
		return err
	}
	for _, b := range blobs {
		content, err := b.Content()
		if err == nil {
			err = add(b.Hash.Path(), blob.Encode(content))
		}
		if err != nil {
			return err
		}
		if progress != nil {
			progress(b.Done, packed.Index.Size())
		}
	}
	return archive.Close()
}

// Bundle is a release that came without a network. Its order has been verified, and its files are still to be read.
type Bundle struct {
	// Assigned has as its Rollout minus the order's number, from Repository.Next.
	Assigned

	store   *Store
	header  bundleHeader
	targets *trust.Targets
	archive *tar.Reader
}

// OpenBundle verifies that a bundle is authentic, is meant for device, has not expired and is no replay.
func (s *Store) OpenBundle(ctx context.Context, device string, from io.Reader) (*Bundle, error) {
	b := &Bundle{store: s, archive: tar.NewReader(from)}
	if entry, err := b.archive.Next(); err != nil || entry.Name != headerName {
		return nil, errors.New("this is not a bundle, or its start is missing: make one with 'edgectl bundle'")
	} else if data, err := b.read(entry, maxHeaderBytes); err != nil {
		return nil, err
	} else if err := format.Unmarshal(data, bundleVersion, &b.header); err != nil {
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
	if ledger.Of(s).Overtaken(root, b.Release, b.Order) {
		return nil, fmt.Errorf("the bundle of %s is a replay: the device has had a later order for that model; make a new bundle to go back to it", b.Release)
	}
	if err := checkSigned(b.Release, newest); err != nil {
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
	if hash, ok := signedAnnex(b.Release, b.targets); ok && path == hash.Path() {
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
