// Package pack turns a release's files into an index and blobs.
package pack

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"edged/internal/manifest"
	"edged/ota/internal/blob"
	"edged/ota/internal/index"
)

// batchChunks bounds the memory that an upload takes.
const batchChunks = 128

// Sink takes blobs.
type Sink interface {
	Missing(ctx context.Context, hashes []string) ([]string, error)
	Put(ctx context.Context, contents [][]byte) error
}

// Release is a hashed release whose files are open.
type Release struct {
	Index   index.Index
	sources []source // one for each of Index.Files
}

type source struct {
	content io.ReaderAt
	list    blob.List
}

// Open hashes modelTOML, and the files under dir that it or extra names.
func Open(ctx context.Context, modelTOML []byte, dir string, extra []string) (*Release, error) {
	m, err := manifest.Parse(modelTOML)
	if err != nil {
		return nil, err
	}
	r := &Release{Index: index.Index{Name: m.Name, Version: m.Version}}
	if err := r.add(manifest.FileName, bytes.NewReader(modelTOML), int64(len(modelTOML))); err != nil {
		return nil, err
	}
	paths := slices.Concat(m.Files(), extra)
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		if err = ctx.Err(); err == nil {
			err = r.addFile(dir, path)
		}
		if err != nil {
			r.Close()
			return nil, err
		}
	}
	return r, nil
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
	list, size, err := blob.Split(io.TeeReader(io.NewSectionReader(content, 0, size), whole))
	if err != nil {
		return err
	}
	r.sources = append(r.sources, source{content, list})
	r.Index.Files = append(r.Index.Files,
		index.File{Path: path, Size: size, SHA256: blob.Hash(whole.Sum(nil)), Chunks: blob.Sum(list)})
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

// Upload sends the blobs that to lacks.
func (r *Release) Upload(ctx context.Context, to Sink, progress func(done, total int64)) error {
	var before int64
	for i, s := range r.sources {
		file := r.Index.Files[i]
		listAsChunk := []blob.Chunk{{Hash: file.Chunks, Size: int64(len(s.list))}}
		if err := send(ctx, to, file.Path, bytes.NewReader(s.list), listAsChunk); err != nil {
			return err
		}
		for batch := range slices.Chunk(slices.Collect(s.list.Chunks()), batchChunks) {
			if err := send(ctx, to, file.Path, s.content, batch); err != nil {
				return err
			}
			if last := batch[len(batch)-1]; progress != nil {
				progress(before+last.Offset+last.Size, r.Index.Size())
			}
		}
		before += file.Size
	}
	return nil
}

func send(ctx context.Context, to Sink, path string, from io.ReaderAt, chunks []blob.Chunk) error {
	byHash := map[string]blob.Chunk{}
	var hashes []string
	for _, chunk := range chunks {
		hashes = append(hashes, chunk.Hash.String())
		byHash[chunk.Hash.String()] = chunk
	}
	missing, err := to.Missing(ctx, hashes)
	if err != nil {
		return err
	}
	var contents [][]byte
	for _, hash := range missing {
		chunk, wanted := byHash[hash]
		if !wanted {
			continue
		}
		delete(byHash, hash)
		content, ok := chunk.Read(from)
		if !ok {
			return fmt.Errorf("%s changed during the push: push again once it is written", path)
		}
		contents = append(contents, content)
	}
	if len(contents) == 0 {
		return nil
	}
	return to.Put(ctx, contents)
}
