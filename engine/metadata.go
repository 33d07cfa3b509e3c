package engine

import (
	"fmt"

	"edged/engine/internal/format/gguf"
)

// Metadata is a GGUF file's keys. Each value is a string, bool, int64 or float64, or a slice of one of them.
type Metadata map[string]any

// IsLanguageModel reports whether the file at path is in the GGUF format, whatever its name.
func IsLanguageModel(path string) bool { return gguf.Is(path) }

// ReadMetadata reads a GGUF file's keys, and none of its weights.
func ReadMetadata(path string) (Metadata, error) {
	file, err := gguf.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	defer file.Close()
	return file.Metadata, nil
}
