package chat

import (
	"fmt"
	"path/filepath"

	"edged/release"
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
	found, err := release.Find(path)
	if err != nil {
		return File{}, err
	}
	file := File{found.Dir, found.Variants()[0].File, manifest.DefaultChat}
	switch m := found.Manifest; {
	case m != nil && m.Chat != nil:
		file.Chat = *m.Chat
	case found.File == "":
		return File{}, fmt.Errorf(`%s has the task %q: text comes from a GGUF file, or a release with task = "chat"`, found.Dir, m.Task)
	}
	return file, nil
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
