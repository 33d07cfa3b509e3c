package pack

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"edged/ota/internal/blob"
)

// batchBlobs bounds the memory that an upload takes.
const batchBlobs = 128

// Sink takes blobs.
type Sink interface {
	Missing(ctx context.Context, hashes []string) ([]string, error)
	Put(ctx context.Context, contents [][]byte) error
}

// Blob is one blob of a release, not yet read.
type Blob struct {
	blob.Chunk
	Done int64 // bytes of the release's files, up to the end of this blob
	from io.ReaderAt
	path string
}

// IsChunk tells a part of a file from what describes the files.
func (b Blob) IsChunk() bool { return b.path != "" }

// Content reads the blob.
func (b Blob) Content() ([]byte, error) {
	content, ok := b.Read(b.from, nil)
	if !ok {
		return nil, fmt.Errorf("%s changed during the push: push again once it is written", b.path)
	}
	return content, nil
}

func inMemory(content []byte, done int64) Blob {
	return Blob{Chunk: blob.Chunk{Hash: blob.Sum(content), Size: int64(len(content))}, Done: done, from: bytes.NewReader(content)}
}

// Walk lists the blobs in the order in which a device asks for them, repeats included.
func (r *Release) Walk() ([]Blob, error) {
	blobs := []Blob{inMemory(r.Annex, 0)}
	var before int64
	for i, s := range r.sources {
		file := r.Index.Files[i]
		blobs = append(blobs, inMemory(s.list, before))
		for _, page := range s.pages {
			blobs = append(blobs, inMemory(page, before))
		}
		chunks, err := s.list.Chunks(file.Size)
		if err != nil {
			return nil, err
		}
		for _, chunk := range chunks {
			blobs = append(blobs, Blob{chunk, before + chunk.Offset + chunk.Size, s.content, file.Path})
		}
		before += file.Size
	}
	return blobs, nil
}

// Upload sends the blobs that to lacks.
func (r *Release) Upload(ctx context.Context, to Sink, progress func(done, total int64)) error {
	blobs, err := r.Walk()
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(blobs, batchBlobs) {
		if err := send(ctx, to, batch); err != nil {
			return err
		}
		if progress != nil {
			progress(batch[len(batch)-1].Done, r.Index.Size())
		}
	}
	return nil
}

func send(ctx context.Context, to Sink, batch []Blob) error {
	byHash := map[string]Blob{}
	var hashes []string
	for _, b := range batch {
		hashes = append(hashes, b.Hash.String())
		byHash[b.Hash.String()] = b
	}
	missing, err := to.Missing(ctx, hashes)
	if err != nil {
		return err
	}
	var contents [][]byte
	for _, hash := range missing {
		b, wanted := byHash[hash]
		if !wanted {
			continue
		}
		delete(byHash, hash)
		content, err := b.Content()
		if err != nil {
			return err
		}
		contents = append(contents, content)
	}
	if len(contents) == 0 {
		return nil
	}
	return to.Put(ctx, contents)
}
