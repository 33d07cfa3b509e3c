package chat

import (
	"fmt"
	"os"
	"path/filepath"

	"edged/release/manifest"
)

// File is a model on disk, and the settings that it runs with.
type File struct {
	Dir, Name string
	manifest.Chat
}

// Path is where the GGUF file is.
func (f File) Path() string { return filepath.Join(f.Dir, f.Name) }

// Find takes a release's folder or model.toml, which stands for its best variant, or
// a GGUF file. That has the settings of the release that it is in, or else the defaults.
func Find(path string) (File, error) {
	if filepath.Base(path) == manifest.FileName {
		path = filepath.Dir(path)
	}
	info, err := os.Stat(path)
	if err != nil {
		return File{}, err
	}
	if info.IsDir() {
		m, err := manifest.Load(path)
		if err != nil {
			return File{}, err
		}
		if m.Chat == nil {
			return File{}, fmt.Errorf(`%s has the task %q: text comes from a GGUF file, or a release with task = "chat"`, path, m.Task)
		}
		return File{path, m.Variants[0].File, *m.Chat}, nil
	}
	for dir, _ := filepath.Abs(filepath.Dir(path)); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if m, err := manifest.Load(dir); err == nil && m.Chat != nil {
			for _, v := range m.Variants {
				if named, _ := os.Stat(filepath.Join(dir, v.File)); os.SameFile(info, named) {
					return File{dir, v.File, *m.Chat}, nil
				}
			}
		}
	}
	return File{filepath.Dir(path), filepath.Base(path), manifest.DefaultChat}, nil
}

// Check refuses a GGUF file whose tokenizer or chat template a device could not use.
func Check(path string) error {
	f, err := Find(path)
	if err != nil {
		return err
	}
	model, err := Load(f)
	if err != nil {
		return err
	}
	return model.TemplateError()
}
