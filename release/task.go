package release

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"edged/engine"
	"edged/release/manifest"
)

// Load reads the release in dir, without the named variants, and settles its task.
func Load(dir string, without []string) (*manifest.Manifest, error) {
	m, err := manifest.LoadWithout(dir, without)
	if err != nil {
		return nil, err
	}
	return m, settleTask(m, dir)
}

// Parse is Load for a model.toml that need not be in dir with the files that it names.
func Parse(dir string, modelTOML []byte) (*manifest.Manifest, error) {
	m, err := manifest.Parse(modelTOML)
	if err != nil {
		return nil, err
	}
	return m, settleTask(m, dir)
}

// settleTask lets a language model stand for a task that was omitted, and refuses a file that cannot do the task.
func settleTask(m *manifest.Manifest, dir string) error {
	if m.Task == manifest.TaskAgent {
		return nil
	}
	for i, v := range m.Variants {
		for _, entry := range v.Entries {
			kind, err := engine.Identify(filepath.Join(dir, entry.File))
			decides := m.TaskOmitted && i == 0 && entry.Name == manifest.MainEntry && len(v.Entries) == 1
			if err != nil && decides {
				return err
			}
			if err != nil {
				continue // whoever opens the file says what is wrong with it
			}
			if decides && kind.Decoder {
				m.Task = manifest.TaskChat
				m.Chat = new(manifest.DefaultChat)
			}
			err = checkTask(m.Task, entry.File, kind)
			if err != nil {
				return fmt.Errorf("%s: %w", filepath.Join(dir, manifest.FileName), err)
			}
		}
	}
	return nil
}

func checkTask(task, file string, kind engine.FileKind) error {
	switch {
	case kind.Decoder && task != manifest.TaskChat:
		return fmt.Errorf(`the task is %q, but %s is a language model: give it a release of its own, with task = "chat"`, task, file)
	case !kind.Decoder && task == manifest.TaskChat:
		return fmt.Errorf(`the task is "chat", but %s holds no language model that edged can read: name a GGUF file of one`, file)
	}
	return nil
}

// ForFile returns the model.toml that makes a bare model file a release of one
// variant, named after the file and to be kept beside it.
func ForFile(path, version string) ([]byte, error) {
	file := filepath.Base(path)
	name := manifest.NameOfFile(file)
	if name == "" || file != strings.TrimSpace(file) {
		return nil, fmt.Errorf("cannot name a model after the file %q: rename it, or write a %s", file, manifest.FileName)
	}
	keys := map[string]any{"name": name, "version": version, "variant": []map[string]string{{"name": "default", "file": file}}}
	if engine.IsLanguageModel(path) {
		keys["task"] = manifest.TaskChat
	}
	data, err := toml.Marshal(keys)
	if err != nil {
		return nil, err
	}
	if _, err := manifest.Parse(data); err != nil {
		return nil, fmt.Errorf("cannot make a release of %s: %w", path, err)
	}
	return data, nil
}
