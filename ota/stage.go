package ota

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"edged/internal/durable"
	"edged/internal/format"
	"edged/internal/protocol"
	"edged/ota/internal/blob"
	"edged/ota/internal/download"
	"edged/ota/internal/index"
	"edged/ota/internal/signed"
	"edged/ota/trust"
)

// StageOptions adjusts a download.
type StageOptions struct {
	// Mirror is asked for each blob first. Whatever it gets wrong comes from the Source instead.
	Mirror Source
	// MemoryBytes, if set, leaves out the variants that need more; see Draft.MemoryBytes.
	MemoryBytes int64
	// Progress follows the release's files in bytes, reused ones included.
	Progress func(done, total int64)
}

// Stage checks that the operator signed r, and fetches whatever of it the store lacks.
func (s *Store) Stage(ctx context.Context, from Source, r Release) error {
	return s.StageWith(ctx, from, r, StageOptions{})
}

// StageWith is Stage with options. It takes only the variants that fit on the
// disk. With none, it fetches nothing and its error matches syscall.ENOSPC.
func (s *Store) StageWith(ctx context.Context, from Source, r Release, options StageOptions) error {
	targets, err := s.trust.Refresh(ctx, trust.Fetch(from))
	if err != nil {
		return err
	}
	return s.stage(ctx, &download.Job{Fetch: trust.Fetch(from), Mirror: trust.Fetch(options.Mirror), Window: protocol.MaxWindow}, targets, r, options)
}

func (s *Store) stage(ctx context.Context, job *download.Job, targets *trust.Targets, r Release, options StageOptions) error {
	annexHash, err := signed.Annex(r, targets)
	if err != nil {
		return err
	}
	if s.verify(r) == nil {
		_, err := fetchAnnex(ctx, job, s.folder(r), annexHash)
		return err
	}
	x, indexData, err := fetchIndex(ctx, job.Fetch, r)
	if err != nil {
		return err
	}
	job.Dir = s.folder(r) + partialSuffix
	if err := demote(s.folder(r), job.Dir); err != nil {
		return err
	}
	if err := durable.MkdirAll(job.Dir, 0o755); err != nil {
		return err
	}
	annex, err := fetchAnnex(ctx, job, job.Dir, annexHash)
	if err != nil {
		return err
	}
	plan, err := choosePlan(job.Dir, x, annex, options.MemoryBytes)
	if err != nil {
		return err
	}
	if job.Catalog, err = download.NewCatalog(filepath.Dir(job.Dir), s.heldReleases()); err != nil {
		return err
	}
	defer job.Catalog.Close()
	job.Arrived = counter(plan.Size(x), options.Progress)
	job.Arrived(0)
	for _, file := range x.Files {
		if slices.Contains(plan.Skipped, file.Path) {
			continue
		}
		if err := job.File(ctx, file, annex.Pages[file.Path]); err != nil {
			return err
		}
	}
	if err := trust.Put(job.Dir, indexFile, indexData); err != nil {
		return err
	}
	return durable.Rename(job.Dir, s.folder(r))
}

func counter(total int64, progress func(done, total int64)) func(int64) {
	var mu sync.Mutex
	var done int64
	return func(more int64) {
		mu.Lock()
		defer mu.Unlock()
		if done += more; progress != nil {
			progress(done, total)
		}
	}
}

func fetchIndex(ctx context.Context, fetch trust.Fetch, r Release) (x index.Index, data []byte, err error) {
	digest, err := blob.ParseHash(r.Digest)
	if err != nil {
		return x, nil, err
	}
	if data, err = fetch(ctx, index.Path(r.Name, r.Version, digest), index.MaxBytes); err != nil {
		return x, nil, err
	}
	x, err = signed.Index(r, data)
	return x, data, err
}

func fetchAnnex(ctx context.Context, job *download.Job, dir string, hash blob.Hash) (index.Annex, error) {
	if annex, held := readAnnex(dir); held == hash {
		return annex, nil
	}
	data, err := job.Blob(ctx, hash, index.MaxAnnexBytes)
	if err != nil {
		return index.Annex{}, fmt.Errorf("the release's self-tests: %w", err)
	}
	annex, err := index.ParseAnnex(data)
	if err != nil {
		return index.Annex{}, err
	}
	return annex, trust.Put(dir, annexFile, slices.Concat([]byte{annexFileVersion}, hash[:], data))
}

// choosePlan stores the plan in dir, and deletes what an earlier plan fetched in vain.
func choosePlan(dir string, x index.Index, annex index.Annex, memory int64) (download.Plan, error) {
	disk, err := download.DiskRoom(dir, x)
	if err != nil {
		return download.Plan{}, err
	}
	plan, err := download.Choose(x, annex, download.Room{Disk: disk, Memory: memory})
	if err != nil {
		return plan, err
	}
	if len(plan.Without) == 0 {
		return plan, durable.RemoveAll(filepath.Join(dir, planFile))
	}
	for _, file := range x.Files {
		if slices.Contains(plan.Skipped, file.Path) {
			err = errors.Join(err, durable.RemoveAll(filepath.Join(dir, download.FilesDir, file.Path)))
		}
	}
	return plan, errors.Join(err, format.Save(filepath.Join(dir, planFile), planVersion, plan))
}

// demote turns a damaged release, if there is one, into a download to resume.
func demote(folder, partial string) error {
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := durable.RemoveAll(partial); err != nil {
		return err
	}
	return durable.Rename(folder, partial)
}
