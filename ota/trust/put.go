package trust

import (
	"io/fs"
	"path/filepath"

	"edged/internal/durable"
)

// Put durably writes one file under dir, which holds nothing secret.
func Put(dir, path string, data []byte) error {
	const readable fs.FileMode = 0o644
	path = filepath.Join(dir, path)
	if err := durable.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return durable.WriteFile(path, data, readable)
}
