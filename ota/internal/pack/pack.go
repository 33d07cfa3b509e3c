// Package pack turns a release's files into an index and blobs.
package pack

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"slices"

	"edged/ota/internal/blob"
	"edged/ota/internal/index"
	"edged/release/manifest"
	"edged/release/weights"
)

// Release is a hashed release whose files are open.
type Release struct {
	Index   index.Index
	Annex   []byte   // encoded
	sources []source // one for each of Index.Files
}

type source struct {
	content io.ReaderAt
	list    blob.List
	pages   [][]byte // of list, if it is long
}

// Findings go in a release's annex.
type Findings struct {
	SelfTests   map[string][]byte // by a model's file, and the release's examples by manifest.FileName
	MemoryBytes map[string]int64  // by a variant's name
	Space       []byte
	Task        string
}

// Open hashes modelTOML, and the files under dir that it or extra names.
func Open(ctx context.Context, modelTOML []byte, dir string, extra []string, findings Findings) (*Release, error) {
	m, err := manifest.Parse(modelTOML)
	if err != nil {
		return nil, err
	}
	r := &Release{Index: index.Index{Name: m.Name, Version: m.Version}}
	if err := r.add(manifest.FileName, bytes.NewReader(modelTOML), int64(len(modelTOML))); err != nil {
		return nil, err
	}
	return r.complete(ctx, m, dir, slices.Concat(m.Files(), extra), findings)
}

// OpenFiles hashes files that are no release. They have no model.toml, and so no variants.
func OpenFiles(ctx context.Context, dir string, paths []string) (*Release, error) {
	r := &Release{Index: index.Index{Name: "attachment", Version: "0"}}
	return r.complete(ctx, &manifest.Manifest{}, dir, paths, Findings{})
}

// complete adds the files and the annex, or else closes r.
func (r *Release) complete(ctx context.Context, m *manifest.Manifest, dir string, paths []string, findings Findings) (_ *Release, err error) {
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if err = ctx.Err(); err == nil {
			err = r.addFile(dir, path)
		}
		if err != nil {
			r.Close()
			return nil, err
		}
	}
	if r.Annex, err = r.annex(m, dir, findings); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Release) annex(m *manifest.Manifest, dir string, findings Findings) ([]byte, error) {
	annex := index.Annex{Task: findings.Task, Space: findings.Space, Pages: map[string][]blob.Hash{}}
	for _, v := range m.Variants {
		files, err := weights.OfVariant(dir, v)
		if err != nil {
			return nil, err
		}
		rung := index.Variant{Name: v.Name, Files: files, MemoryBytes: findings.MemoryBytes[v.Name]}
		for _, model := range v.Files() {
			rung.SetSelfTest(model, findings.SelfTests[model])
		}
		annex.Variants = append(annex.Variants, rung)
	}
	for i, s := range r.sources {
		for _, page := range s.pages {
			path := r.Index.Files[i].Path
			annex.Pages[path] = append(annex.Pages[path], blob.Sum(page))
		}
	}
	annex.Examples = findings.SelfTests[manifest.FileName]
	return annex.Encode()
}

func (r *Release) addFile(dir, path string) error {
	info, err := os.Stat(filepath.Join(dir, path))
	if err != nil {
		return err
	}
	if info.Size() > index.MaxReleaseBytes-r.Index.Size() {
		return index.ErrTooLarge
	}
	file, err := os.Open(filepath.Join(dir, path))
	if err != nil {
		return err
	}
	if err := r.add(path, file, info.Size()); err != nil {
		_ = file.Close()
		return err
	}
	return nil
}

func (r *Release) add(path string, content io.ReaderAt, size int64) error {
	whole := sha256.New()
	var list bytes.Buffer
	size, err := blob.Split(io.TeeReader(io.NewSectionReader(content, 0, size), whole), &list)
	if err != nil {
		return err
	}
	s := source{content: content, list: list.Bytes()}
	if list.Len() > blob.PageBytes {
		s.pages = slices.Collect(slices.Chunk(list.Bytes(), blob.PageBytes))
	}
	r.sources = append(r.sources, s)
	r.Index.Files = append(r.Index.Files,
		index.File{Path: path, Size: size, SHA256: blob.Hash(whole.Sum(nil)), Chunks: blob.Sum(s.list)})
	return nil
}

// Close closes the release's files.
func (r *Release) Close() {
	for _, s := range r.sources {
		if file, ok := s.content.(io.Closer); ok {
			_ = file.Close()
		}
	}
}
