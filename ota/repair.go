package ota

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"edged/internal/durable"
	"edged/internal/protocol"
	"edged/ota/internal/download"
	"edged/ota/internal/index"
	"edged/ota/internal/signed"
	"edged/ota/trust"
)

// Verify hashes a staged release again, and says why it is not whole.
func (s *Store) Verify(r Release) error { return s.verify(r) }

// Repair mends a release that the device has already verified and served, so its digest is all that vouches for it.
// It writes only what is damaged, and in place, which needs no free disk. A whole release needs no network either.
func (s *Store) Repair(ctx context.Context, from Source, r Release, options StageOptions) error {
	if s.verify(r) == nil {
		return nil
	}
	job := &download.Job{Dir: s.folder(r), Fetch: trust.Fetch(from), Mirror: trust.Fetch(options.Mirror), Window: protocol.MaxWindow}
	x, err := s.index(r)
	if err != nil {
		x, err = restoreIndex(ctx, job, r)
	}
	if err != nil {
		return err
	}
	annex := s.restoreAnnex(ctx, job, r)
	plan, err := s.plan(r)
	_, missing := os.Stat(s.Dir(r))
	if err != nil || errors.Is(missing, fs.ErrNotExist) {
		plan, err = choosePlan(job.Dir, x, annex, options.MemoryBytes)
	}
	if err != nil {
		return err
	}
	// On a full disk there is no room for the catalog, and the chunks are fetched instead.
	if catalog, err := download.NewCatalog(filepath.Dir(job.Dir), s.heldReleases()); err == nil {
		defer catalog.Close()
		job.Catalog = catalog
	}
	job.Arrived = counter(plan.Size(x), options.Progress)
	for _, file := range x.Files {
		if slices.Contains(plan.Skipped, file.Path) || file.Verify(s.Dir(r)) == nil {
			job.Arrived(file.Size)
			continue
		}
		if err := job.File(ctx, file, annex.Pages[file.Path]); err != nil {
			return err
		}
	}
	return nil
}

func restoreIndex(ctx context.Context, job *download.Job, r Release) (index.Index, error) {
	x, data, err := fetchIndex(ctx, job.Fetch, r)
	if err != nil {
		return x, err
	}
	file, err := durable.Open(filepath.Join(job.Dir, indexFile))
	if err != nil {
		return x, err
	}
	defer file.Close()
	if _, err := file.WriteAt(data, 0); err != nil {
		return x, err
	}
	return x, errors.Join(file.Truncate(int64(len(data))), file.Sync(), durable.SyncDir(job.Dir))
}

// restoreAnnex returns nothing if the annex is lost and cannot be had, since the release can be mended without.
func (s *Store) restoreAnnex(ctx context.Context, job *download.Job, r Release) index.Annex {
	annex, _ := readAnnex(job.Dir)
	if len(annex.Variants) > 0 {
		return annex
	}
	targets, err := s.trust.Refresh(ctx, job.Fetch)
	if err != nil {
		return annex
	}
	if hash, err := signed.Annex(r, targets); err == nil {
		annex, _ = fetchAnnex(ctx, job, job.Dir, hash)
	}
	return annex
}
