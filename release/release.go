// Package release is the one way from a path that a person typed to the release that it means.
package release

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"edged/internal/plaintext"
	"edged/internal/tomlfile"
	"edged/release/manifest"
)

// Found is what a path stands for.
type Found struct {
	// Manifest is nil for a bare file: a model that no model.toml names.
	Manifest *manifest.Manifest
	// Dir is the release's folder, or that of a bare file.
	Dir string
	// File is the model that the path named, relative to Dir. It is empty if the path named the whole release.
	File string
}

// Find takes a release's folder, its model.toml, or a model file. A file belongs
// to the nearest model.toml, beside it or in a folder above, that has it as a variant.
func Find(path string) (Found, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return Found{}, fmt.Errorf("%w: name a folder with a %s, or a model file", err, manifest.FileName)
	case info.IsDir():
		return load(path, "")
	case filepath.Base(path) == manifest.FileName:
		return load(filepath.Dir(path), "")
	case !info.Mode().IsRegular():
		return Found{}, fmt.Errorf("%s is not an ordinary file: save the model to one first", path)
	}
	for i, dir := range foldersAround(path) {
		file, err := variantIn(dir, info, i == 0)
		if err != nil {
			return Found{}, err
		}
		if file != "" {
			return load(dir, file)
		}
	}
	return Found{Dir: filepath.Dir(path), File: filepath.Base(path)}, nil
}

func load(dir, file string) (Found, error) {
	m, err := Load(dir, nil)
	return Found{Manifest: m, Dir: dir, File: file}, err
}

// foldersAround lists a file's folder and those above it. It stops below a shared one such as /tmp, whose model.toml may be anyone's.
func foldersAround(file string) []string {
	folders := []string{filepath.Dir(file)}
	dir, err := filepath.Abs(folders[0])
	if err != nil {
		return folders
	}
	for dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		info, err := os.Stat(dir)
		if err != nil || info.Mode()&fs.ModeSticky != 0 {
			break
		}
		folders = append(folders, dir)
	}
	return folders
}

// variantIn returns the name by which dir's model.toml knows a model, or "".
// A model.toml that cannot be read is an error wherever it may be the model's.
func variantIn(dir string, model fs.FileInfo, beside bool) (string, error) {
	path := filepath.Join(dir, manifest.FileName)
	text, err := plaintext.ReadFile(path, tomlfile.MaxBytes)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 { // a shell's "> model.toml" leaves an empty one
		return "", nil
	}
	var m *manifest.Manifest
	if err == nil {
		m, err = manifest.Parse(text)
	}
	if err != nil {
		if beside || bytes.Contains(plaintext.UTF8(text), []byte(model.Name())) {
			return "", fmt.Errorf("%s may belong to the release in %s, which cannot be read: %w", model.Name(), dir, err)
		}
		return "", nil
	}
	for _, variant := range m.Variants {
		for _, file := range variant.Files() {
			named, err := os.Stat(filepath.Join(dir, file))
			if err == nil && os.SameFile(model, named) {
				return file, nil
			}
		}
	}
	return "", nil
}

// Variants lists what the path named, best first: the whole ladder, or only the rungs of one file.
func (f Found) Variants() []manifest.Variant {
	if f.Manifest == nil {
		return []manifest.Variant{{Name: f.File, Entries: manifest.OneFile(f.File)}}
	}
	return slices.DeleteFunc(slices.Clone(f.Manifest.Variants), func(v manifest.Variant) bool {
		return f.File != "" && !slices.Contains(v.Files(), f.File)
	})
}

// Model is the path of the file that was named, or else of the release's best variant.
func (f Found) Model() (string, error) {
	if f.File != "" {
		return filepath.Join(f.Dir, f.File), nil
	}
	best := f.Manifest.Variants[0]
	if len(best.Entries) > 1 {
		return "", fmt.Errorf("each variant in %s has several models: name one of the files, such as %s", f.Dir, filepath.Join(f.Dir, best.Entries[0].File))
	}
	return filepath.Join(f.Dir, best.File()), nil
}
