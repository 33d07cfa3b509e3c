// Package download assembles a release's files from chunks, verifying each.
package download

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"edged/internal/durable"
	"edged/ota/internal/blob"
	"edged/ota/internal/index"
	"edged/ota/trust"
)

// The folders in a stored release.
const (
	FilesDir = "files"
	listsDir = "lists"
)

const (
	// A power cut costs at most this much of a download.
	syncEvery = 32 << 20
	// A mirror that fails this often in a row is left alone until the next attempt.
	mirrorStrikes = 8
	// Each chunk leaves twice its size in garbage. During a large file, ballast that counts as live spaces the collections out.
	largeFile, ballastBytes = 32 << 20, 8 << 20
)

// Job fetches one release into Dir.
type Job struct {
	Dir    string
	Fetch  trust.Fetch
	Mirror trust.Fetch // tried first, if not nil
	// Window is how many chunks may be asked for at once. With 1, blobs are fetched in the order of pack.Release.Walk.
	Window  int
	Catalog *Catalog
	Arrived func(bytes int64) // called from many goroutines

	strikes atomic.Int32
}

// File makes file whole and durable. It keeps the good chunks of an earlier
// attempt, so an interrupted download resumes.
func (j *Job) File(ctx context.Context, file index.File, pages []blob.Hash) error {
	list, err := durable.Open(listPath(j.Dir, file))
	if err != nil {
		return err
	}
	defer list.Close()
	if err := j.fillList(ctx, list, file, pages); err != nil {
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	path := filepath.Join(j.Dir, FilesDir, file.Path)
	out, err := durable.Open(path)
	if err != nil {
		return err
	}
	defer out.Close()
	if file.Size > largeFile {
		defer debug.FreeOSMemory() // the ballast, and the garbage that it allowed
	}
	if err := j.fill(ctx, list, file, out); err != nil {
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	if err := errors.Join(out.Truncate(file.Size), out.Sync(), durable.SyncDir(filepath.Dir(path))); err != nil {
		return err
	}
	return file.Verify(filepath.Join(j.Dir, FilesDir))
}

// listPath is where a file's chunk list is kept. Lists are checked before each use, so they are never synced.
func listPath(dir string, file index.File) string {
	return filepath.Join(dir, listsDir, file.Chunks.String())
}

func whole(file io.ReaderAt) io.Reader { return io.NewSectionReader(file, 0, math.MaxInt64) }

func holds(file io.ReaderAt, want blob.Hash) bool {
	hash := sha256.New()
	_, err := io.Copy(hash, whole(file))
	return err == nil && blob.Hash(hash.Sum(nil)) == want
}

func (j *Job) fillList(ctx context.Context, list durable.File, file index.File, pages []blob.Hash) error {
	if holds(list, file.Chunks) {
		return nil
	}
	limit := int64(blob.PageBytes)
	if len(pages) == 0 {
		pages, limit = []blob.Hash{file.Chunks}, blob.MaxListBytes(file.Size)
	}
	var size int64
	for _, page := range pages {
		content, held := blob.Chunk{Hash: page, Offset: size, Size: blob.PageBytes}.Read(list, nil)
		if !held {
			var err error
			if content, err = j.Blob(ctx, page, limit); err != nil {
				return err
			}
			if _, err := list.WriteAt(content, size); err != nil {
				return err
			}
		}
		size += int64(len(content))
	}
	if err := list.Truncate(size); err != nil {
		return err
	}
	if !holds(list, file.Chunks) {
		return fmt.Errorf("the chunk list: %w", blob.ErrMismatch)
	}
	return nil
}

func (j *Job) fill(ctx context.Context, list durable.File, file index.File, out durable.File) error {
	if file.Size > largeFile {
		defer runtime.KeepAlive(make([]byte, ballastBytes))
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(j.Window)
	var unsynced atomic.Int64
	write := func(chunk blob.Chunk, content []byte) error {
		if _, err := out.WriteAt(content, chunk.Offset); err != nil {
			return err
		}
		j.Arrived(chunk.Size)
		if total := unsynced.Add(chunk.Size); total/syncEvery != (total-chunk.Size)/syncEvery {
			return out.Sync()
		}
		return nil
	}
	buffer := make([]byte, blob.MaxChunk)
	for chunk, err := range blob.ReadList(whole(list), file.Size) {
		if err != nil || groupCtx.Err() != nil {
			return cmp.Or(group.Wait(), err, ctx.Err())
		}
		if _, held := chunk.Read(out, buffer); held {
			j.Arrived(chunk.Size)
		} else if content, found := j.Catalog.read(chunk, buffer); !found {
			group.Go(func() error {
				content, err := j.Blob(groupCtx, chunk.Hash, chunk.Size)
				if err != nil {
					return err
				}
				return write(chunk, content)
			})
		} else if err := write(chunk, content); err != nil {
			return cmp.Or(group.Wait(), err)
		}
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// Blob fetches content of at most limit bytes. Nothing that a mirror does can fail it.
func (j *Job) Blob(ctx context.Context, hash blob.Hash, limit int64) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if j.Mirror != nil && j.strikes.Load() < mirrorStrikes {
		if content, err := fetchBlob(ctx, j.Mirror, hash, limit); err == nil {
			j.strikes.Store(0)
			return content, nil
		}
		j.strikes.Add(1)
	}
	return fetchBlob(ctx, j.Fetch, hash, limit)
}

func fetchBlob(ctx context.Context, fetch trust.Fetch, hash blob.Hash, limit int64) ([]byte, error) {
	stored, err := fetch(ctx, hash.Path(), limit+blob.Overhead)
	if err != nil {
		return nil, err
	}
	content, err := hash.Decode(stored)
	if err != nil {
		return nil, fmt.Errorf("chunk %.12s was damaged or altered (%w): push or bundle the release again to mend it", hash, err)
	}
	return content, nil
}
