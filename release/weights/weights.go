// Package weights finds the files in which an ONNX model keeps its weights, as
// PyTorch exports by default. It parses nothing else and needs little memory,
// so the controller's tools and the daemon can use it without the engine.
package weights

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"edged/release/manifest"
)

const (
	blockBytes = 1 << 20
	maxEntry   = 4096 + 32 // the longest path, with its key and length
	maxFiles   = 100_000
)

// locationKey starts the key-value pair that names a tensor's external file.
// Searching for it finds such tensors however deeply they are nested.
var locationKey = []byte("\x0a\x08location\x12")

// Named lists the files that a model names, relative to its folder, whether or not they are there.
func Named(model string) ([]string, error) {
	f, err := os.Open(model)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	magic := make([]byte, 4)
	if _, err := f.ReadAt(magic, 0); err == nil && string(magic) == "GGUF" { // which holds all its weights
		return nil, nil
	}
	names, err := scan(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", model, err)
	}
	return slices.DeleteFunc(names, func(name string) bool { return !filepath.IsLocal(name) }), nil
}

// Files lists those of the named files that the engine could read: ordinary files inside the
// model's folder. The others may be only notes in its metadata, which look the same.
func Files(model string) ([]string, error) {
	names, err := Named(model)
	if err != nil {
		return nil, err
	}
	home, err := os.OpenRoot(filepath.Dir(model))
	if err != nil {
		return nil, err
	}
	defer home.Close()
	return slices.DeleteFunc(names, func(name string) bool {
		info, err := home.Stat(name)
		return err != nil || !info.Mode().IsRegular()
	}), nil
}

func scan(model io.Reader) (names []string, err error) {
	r := bufio.NewReaderSize(model, blockBytes+maxEntry)
	for {
		// Blocks overlap, so an entry that one cuts off is whole in the next.
		block, err := r.Peek(r.Size())
		for rest, found := block, true; found; {
			if _, rest, found = bytes.Cut(rest, locationKey); found {
				if name, n := protowire.ConsumeString(rest[:min(len(rest), maxEntry)]); n > 0 {
					names, rest = append(names, name), rest[n:]
				}
			}
		}
		slices.Sort(names)
		names = slices.Compact(names)
		switch {
		case len(names) > maxFiles:
			return nil, fmt.Errorf("it names more than %d weight files: export it with one", maxFiles)
		case err == io.EOF:
			return names, nil
		case err != nil:
			return nil, err
		}
		_, _ = r.Discard(blockBytes) // these are buffered, so it cannot fail
	}
}

// OfVariant lists, once each, the files of a variant in dir: each entry's model, then that model's weights. They are relative to dir.
func OfVariant(dir string, v manifest.Variant) ([]string, error) {
	var files []string
	seen := map[string]bool{}
	add := func(file string) {
		if !seen[file] {
			seen[file] = true
			files = append(files, file)
		}
	}
	for _, model := range v.Files() {
		add(model)
		external, err := Files(filepath.Join(dir, model))
		if err != nil {
			return nil, err
		}
		for _, name := range external {
			add(filepath.Join(filepath.Dir(model), name))
		}
	}
	return files, nil
}
