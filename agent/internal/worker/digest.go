package worker

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"

	"edged/internal/weights"
)

// digestFiles hashes the models and their external weights.
func digestFiles(models []string) (digest [sha256.Size]byte, err error) {
	hash := sha256.New()
	for _, model := range models {
		names, err := weights.Files(model)
		if err != nil {
			return digest, err
		}
		for _, name := range append(names, filepath.Base(model)) {
			f, err := os.Open(filepath.Join(filepath.Dir(model), name))
			if err != nil {
				return digest, err
			}
			_, err = io.Copy(hash, f)
			if err := errors.Join(err, f.Close()); err != nil {
				return digest, err
			}
		}
	}
	return [sha256.Size]byte(hash.Sum(nil)), nil
}
