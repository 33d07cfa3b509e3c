// Package draft gathers a release from what an operator points at.
package draft

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"edged/ota/signing"
	"edged/release"
	"edged/release/manifest"
	"edged/release/weights"
)

// Read takes what release.Find does, or a build of edged. A variant's file stands for its whole release.
// check, if not nil, vets each variant's file, and tell hears how a file was understood.
func Read(path string, check func(file string) error, tell func(string)) (signing.Draft, error) {
	info, err := os.Stat(path)
	if err == nil && info.Mode().IsRegular() && isBuild(path) {
		return readBuild(path)
	}
	found, err := release.Find(path)
	if err != nil {
		return signing.Draft{}, err
	}
	if found.Manifest == nil {
		if err := checkBare(found, tell); err != nil {
			return signing.Draft{}, err
		}
		return readFile(path, check)
	}
	if found.File != "" {
		tell(fmt.Sprintf("%s is a variant in %s, so that whole release is taken", path, filepath.Join(found.Dir, manifest.FileName)))
	}
	return readFolder(found.Manifest, found.Dir, check)
}

// checkBare keeps a file from taking the name of the release beside it, without that release's settings.
func checkBare(found release.Found, tell func(string)) error {
	path := filepath.Join(found.Dir, manifest.FileName)
	text, _ := os.ReadFile(path) // Find has refused one that is there and cannot be read
	if len(text) == 0 {
		return nil
	}
	beside, err := manifest.Parse(text)
	if err != nil {
		return err
	}
	if beside.Name == manifest.NameOfFile(found.File) {
		return fmt.Errorf("%s describes the model %s, but not the file %s, which would replace it without its settings: "+
			"name the file in a [[variant]] there, or move it to another folder", path, beside.Name, found.File)
	}
	tell(fmt.Sprintf("%s does not name %s, so that file is taken alone, with no settings", path, found.File))
	return nil
}

func readFolder(m *manifest.Manifest, dir string, check func(string) error) (d signing.Draft, err error) {
	d.Dir = dir
	if m.TaskOmitted {
		d.Task = m.Task
	}
	for _, variant := range m.Variants {
		for _, file := range variant.Files() {
			extra, err := inspect(dir, file, check)
			if err != nil {
				return d, fmt.Errorf("variant %s: %w", variant.Name, err)
			}
			d.Extra = append(d.Extra, extra...)
		}
	}
	d.ModelTOML, err = os.ReadFile(filepath.Join(dir, manifest.FileName))
	return d, err
}

// readFile makes the version from the content, weights included.
func readFile(path string, check func(string) error) (d signing.Draft, err error) {
	// A file that no release can be made of is refused before it is read.
	if _, err := release.ForFile(path, "0"); err != nil {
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
	d.ModelTOML, err = release.ForFile(path, fmt.Sprintf("%.6x", hash.Sum(nil)))
	if err != nil {
		return d, err
	}
	m, err := release.Parse(d.Dir, d.ModelTOML)
	if err == nil && m.TaskOmitted {
		d.Task = m.Task
	}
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
