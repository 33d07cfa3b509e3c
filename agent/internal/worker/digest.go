package worker

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"edged/release/weights"
)

// Seal remembers a release's files, so that only the bytes that were verified
// and first loaded ever serve under its version.
type Seal struct {
	models, others []string
	digest         [sha256.Size]byte
}

// NewSeal reads the files. The models' external weights need not be named.
func NewSeal(models, others []string) (*Seal, error) {
	digest, err := digestFiles(models, others...)
	return &Seal{models, others, digest}, err
}

// Check reads them again.
func (s *Seal) Check() error {
	digest, err := digestFiles(s.models, s.others...)
	if err == nil && digest != s.digest {
		err = errors.New("the model's files changed on disk after it was loaded: restore them or restart edged")
	}
	return err
}

func digestFiles(models []string, others ...string) (digest [sha256.Size]byte, err error) {
	paths := slices.Concat(models, others)
	for _, model := range models {
		names, err := weights.Files(model)
		if err != nil {
			return digest, err
		}
		for _, name := range names {
			paths = append(paths, filepath.Join(filepath.Dir(model), name))
		}
	}
	hash := sha256.New()
	for _, path := range paths {
		f, err := os.Open(path)
		if err != nil {
			return digest, err
		}
		_, err = io.Copy(hash, f)
		if err := errors.Join(err, f.Close()); err != nil {
			return digest, err
		}
	}
	return [sha256.Size]byte(hash.Sum(nil)), nil
}
