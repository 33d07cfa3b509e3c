// Package draft gathers a release from what an operator points at.
package draft

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"edged/ota"
	"edged/release/manifest"
	"edged/release/weights"
)

// Read takes a release's folder, its model.toml, or a bare model file. check, if not nil, vets each variant's file.
func Read(path string, check func(file string) error) (ota.Draft, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return ota.Draft{}, fmt.Errorf("%w: push takes a folder with a %s, or a model file", err, manifest.FileName)
	case info.IsDir():
		return readFolder(path, check)
	case filepath.Base(path) == manifest.FileName:
		return readFolder(filepath.Dir(path), check)
	case !info.Mode().IsRegular():
		return ota.Draft{}, fmt.Errorf("%s is not an ordinary file: save the model to one first", path)
	case isBuild(path):
		return readBuild(path)
	}
	return readFile(path, check)
}

func readFolder(dir string, check func(string) error) (d ota.Draft, err error) {
	m, err := manifest.Load(dir)
	if err != nil {
		return d, err
	}
	d.Dir = dir
	for _, variant := range m.Variants {
		extra, err := inspect(dir, variant.File, check)
		if err != nil {
			return d, fmt.Errorf("variant %s: %w", variant.Name, err)
		}
		d.Extra = append(d.Extra, extra...)
	}
	d.ModelTOML, err = os.ReadFile(filepath.Join(dir, manifest.FileName))
	return d, err
}

// readFile makes the version from the content, weights included.
func readFile(path string, check func(string) error) (d ota.Draft, err error) {
	// A file that no release can be made of is refused before it is read.
	if _, err := manifest.ForFile(path, "0"); err != nil {
		return d, err
	}
	d.Dir = filepath.Dir(path)
	if d.Extra, err = inspect(d.Dir, filepath.Base(path), check); err != nil {
		return d, err
	}
	hash := sha256.New()
	for _, name := range append([]string{filepath.Base(path)}, d.Extra...) {
		if err := copyFile(hash, filepath.Join(d.Dir, name)); err != nil {
			return d, err
		}
	}
	d.ModelTOML, err = manifest.ForFile(path, fmt.Sprintf("%.6x", hash.Sum(nil)))
	return d, err
}

func copyFile(to io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}

// inspect checks a model, and returns the files that hold its weights. All are relative to dir.
func inspect(dir, file string, check func(string) error) ([]string, error) {
	if check != nil {
		if err := check(filepath.Join(dir, file)); err != nil {
			return nil, err
		}
	}
	files, err := weights.Files(filepath.Join(dir, file))
	for i := range files {
		files[i] = filepath.Join(filepath.Dir(file), files[i])
	}
	return files, err
}
