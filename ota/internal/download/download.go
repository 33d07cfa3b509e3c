// Package download assembles a release's files from chunks, verifying each.
package download

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"edged/internal/durable"
	"edged/ota/internal/blob"
	"edged/ota/internal/index"
	"edged/ota/internal/trust"
)

// window is how many chunks may be on their way, and so in memory, at once.
const window = 16

// File makes file whole and durable under dir. It keeps the good chunks of an
// earlier attempt, so an interrupted download resumes.
func File(ctx context.Context, fetch trust.Fetch, file index.File, dir string) error {
	content, err := fetchBlob(ctx, fetch, file.Chunks, blob.MaxListBytes(file.Size))
	if err != nil {
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	list, err := blob.ParseList(content, file.Size)
	if err != nil {
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	path := filepath.Join(dir, file.Path)
	if err := durable.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	out, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer out.Close()
	if err := fill(ctx, fetch, list, out); err != nil {
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	if err := errors.Join(out.Truncate(file.Size), out.Sync(), durable.SyncDir(filepath.Dir(path))); err != nil {
		return err
	}
	return file.Verify(dir)
}

func fill(ctx context.Context, fetch trust.Fetch, list blob.List, out *os.File) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(window)
	for chunk := range list.Chunks() {
		if groupCtx.Err() != nil {
			break
		}
		group.Go(func() error {
			if _, held := chunk.Read(out); held {
				return nil
			}
			content, err := fetchBlob(groupCtx, fetch, chunk.Hash, chunk.Size)
			if err == nil {
				_, err = out.WriteAt(content, chunk.Offset)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

func fetchBlob(ctx context.Context, fetch trust.Fetch, hash blob.Hash, limit int64) ([]byte, error) {
	stored, err := fetch(ctx, hash.Path(), limit+blob.Overhead)
	if err != nil {
		return nil, err
	}
	content, err := hash.Decode(stored)
	if err != nil {
		return nil, fmt.Errorf("chunk %.12s was damaged or altered (%w): push the release again to mend the controller's copy", hash, err)
	}
	return content, nil
}
