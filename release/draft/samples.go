package draft

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edged/internal/plaintext"
	"edged/task/media/picture"
)

const (
	// maxSamples bounds the trials, whose outputs are all held at once.
	maxSamples     = 16
	maxSampleBytes = 64 << 20
	maxListed      = 200_000
)

// ReadSamples returns photographs from dir and the folders below it, spread evenly if there are many.
func ReadSamples(ctx context.Context, dir string) ([]picture.Image, error) {
	files, err := listPhotographs(dir)
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s holds no JPEG, PNG or WebP file: give --samples a folder of photographs like those that the model will meet", dir)
	}
	samples := make([]picture.Image, min(len(files), maxSamples))
	for i := range samples {
		path := filepath.Join(dir, files[i*len(files)/len(samples)])
		samples[i].Data, err = plaintext.ReadFile(path, maxSampleBytes)
		if err != nil {
			return nil, err
		}
		if _, err := picture.Upright(ctx, samples[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return samples, nil
}

func listPhotographs(dir string) ([]string, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder: give --samples a folder of photographs", dir)
	}
	var files []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		isHidden := file != "." && strings.HasPrefix(entry.Name(), ".")
		isPhotograph := slices.Contains([]string{".jpg", ".jpeg", ".png", ".webp"}, strings.ToLower(filepath.Ext(file)))
		switch {
		case isHidden && entry.IsDir():
			return fs.SkipDir
		case len(files) == maxListed:
			return fs.SkipAll
		case !isHidden && !entry.IsDir() && isPhotograph:
			files = append(files, file)
		}
		return nil
	})
	return files, err
}
