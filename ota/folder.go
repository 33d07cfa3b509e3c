package ota

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"edged/internal/durable"
	"edged/internal/format"
	"edged/ota/internal/blob"
	"edged/ota/internal/download"
	"edged/ota/internal/index"
	"edged/ota/internal/signed"
	"edged/release/manifest"
)

// A release's folder in a Store.
const (
	releasesDir   = "releases"
	partialSuffix = ".partial"
	indexFile     = "index.json"

	annexFile        = "annex" // a version byte, the annex's hash, then the annex
	annexFileVersion = 1
	planFile         = "plan.json" // only where a variant was left out
	planVersion      = 1
)

// Dir holds a staged release's model.toml and files.
func (s *Store) Dir(r Release) string { return filepath.Join(s.folder(r), download.FilesDir) }

func (s *Store) folder(r Release) string { return filepath.Join(s.dir, releasesDir, r.Digest) }

// Without names the variants of a staged release that the device did not fetch, and says why.
func (s *Store) Without(r Release) (variants []string, reason string) {
	plan, _ := s.plan(r) // Stage and Installed have checked it
	return plan.Without, plan.Reason
}

func (s *Store) plan(r Release) (plan download.Plan, err error) {
	if err = format.Load(filepath.Join(s.folder(r), planFile), planVersion, &plan); errors.Is(err, fs.ErrNotExist) {
		return plan, nil
	}
	return plan, err
}

// SelfTest returns what Draft.SelfTests held for one of a staged release's files, or nil.
func (s *Store) SelfTest(r Release, file string) []byte {
	annex, _ := readAnnex(s.folder(r))
	if file == manifest.FileName {
		return annex.Examples
	}
	for _, v := range annex.Variants {
		if test := v.SelfTestOf(file); test != nil {
			return test
		}
	}
	return nil
}

// readAnnex returns nothing for one that is missing or damaged, since the release can serve without.
func readAnnex(dir string) (index.Annex, blob.Hash) {
	const header = 1 + len(blob.Hash{})
	data, _ := os.ReadFile(filepath.Join(dir, annexFile))
	if len(data) < header || data[0] != annexFileVersion || blob.Sum(data[header:]) != blob.Hash(data[1:]) {
		return index.Annex{}, blob.Hash{}
	}
	annex, err := index.ParseAnnex(data[header:])
	if err != nil {
		return index.Annex{}, blob.Hash{}
	}
	return annex, blob.Hash(data[1:])
}

func (s *Store) index(r Release) (index.Index, error) {
	data, err := os.ReadFile(filepath.Join(s.folder(r), indexFile))
	if err != nil {
		return index.Index{}, err
	}
	return signed.Index(r, data)
}

func (s *Store) verify(r Release) error {
	x, err := s.index(r)
	if err != nil {
		return err
	}
	plan, err := s.plan(r)
	if err != nil {
		return err
	}
	for _, file := range x.Files {
		if slices.Contains(plan.Skipped, file.Path) {
			continue
		}
		if err := file.Verify(s.Dir(r)); err != nil {
			return err
		}
	}
	return nil
}

// heldReleases lists the finished releases of every model, since models may share a backbone.
func (s *Store) heldReleases() (held []download.Held) {
	entries, _ := os.ReadDir(filepath.Join(s.dir, releasesDir)) // what cannot be read is fetched
	for _, entry := range entries {
		r := Release{Digest: entry.Name()}
		if x, err := s.index(r); err == nil {
			held = append(held, download.Held{Dir: s.folder(r), Index: x})
		}
	}
	return held
}

// Collect deletes all releases but the serving, the previous and the wanted. It must not run during Stage.
func (s *Store) Collect(wanted []Release) error {
	keep := map[string]bool{}
	for _, r := range slices.Concat(wanted, s.ledger.Sweep()) {
		keep[r.Digest], keep[r.Digest+partialSuffix] = true, true
	}
	entries, err := os.ReadDir(filepath.Join(s.dir, releasesDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !keep[entry.Name()] {
			err = errors.Join(err, durable.RemoveAll(filepath.Join(s.dir, releasesDir, entry.Name())))
		}
	}
	return err
}
