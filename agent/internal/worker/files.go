package worker

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// WithWeights returns model, and the files beside it that are named as exporters name external weights.
func WithWeights(model string) []string {
	paths := []string{model}
	for _, path := range []string{model + ".data", model + "_data", strings.TrimSuffix(model, filepath.Ext(model)) + ".data"} {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			paths = append(paths, path)
		}
	}
	return paths
}

func digestFiles(models []string) (digest [sha256.Size]byte, err error) {
	hash := sha256.New()
	for _, model := range models {
		for _, path := range WithWeights(model) {
			f, err := os.Open(path)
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
