package ota

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"edged/internal/durable"
	"edged/ota/internal/blob"
	"edged/ota/internal/download"
	"edged/ota/internal/index"
	"edged/ota/internal/trust"
)

const (
	releasesDir   = "releases"
	partialSuffix = ".partial"
	indexFile     = "index.json"
	filesDir      = "files"
)

// Dir holds a staged release's model.toml and files.
func (s *Store) Dir(r Release) string { return filepath.Join(s.folder(r), filesDir) }

func (s *Store) folder(r Release) string { return filepath.Join(s.dir, releasesDir, r.Digest) }

// Stage checks that the operator signed r, and fetches whatever of it the store lacks.
func (s *Store) Stage(ctx context.Context, from Source, r Release) error {
	digest, err := blob.ParseHash(r.Digest)
	if err != nil {
		return err
	}
	targets, err := s.trust.Refresh(ctx, trust.Fetch(from))
	if err != nil {
		return err
	}
	if err := r.listedIn(targets); err != nil {
		return err
	}
	if s.verify(r) == nil {
		return nil
	}
	indexData, err := from(ctx, index.Path(r.Name, r.Version, digest), index.MaxBytes)
	if err != nil {
		return err
	}
	x, err := r.parseIndex(indexData)
	if err != nil {
		return err
	}

	partial := s.folder(r) + partialSuffix
	if err := demote(s.folder(r), partial); err != nil {
		return err
	}
	for _, file := range x.Files {
		if err := download.File(ctx, trust.Fetch(from), file, filepath.Join(partial, filesDir)); err != nil {
			return err
		}
	}
	if err := trust.Put(partial, indexFile, indexData); err != nil {
		return err
	}
	return durable.Rename(partial, s.folder(r))
}

// demote turns a damaged release, if there is one, into a download to resume.
func demote(folder, partial string) error {
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	return durable.Rename(folder, partial)
}

func (r Release) parseIndex(data []byte) (index.Index, error) {
	if blob.Sum(data).String() != r.Digest {
		return index.Index{}, errors.New("the release's index does not match the signed hash")
	}
	return index.Parse(data)
}

func (s *Store) verify(r Release) error {
	data, err := os.ReadFile(filepath.Join(s.folder(r), indexFile))
	if err != nil {
		return err
	}
	x, err := r.parseIndex(data)
	if err != nil {
		return err
	}
	for _, file := range x.Files {
		if err := file.Verify(s.Dir(r)); err != nil {
			return err
		}
	}
	return nil
}
