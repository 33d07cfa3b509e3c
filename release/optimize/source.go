package optimize

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"edged/engine"
	"edged/internal/plaintext"
	"edged/internal/tomlfile"
	"edged/release"
	"edged/release/draft"
	"edged/release/manifest"
	"edged/release/weights"
)

// source is the release to start from. Candidates are made from its first variant.
type source struct {
	*manifest.Manifest
	dir, text string
}

// findSource takes a release's folder or model.toml, or a model. That has the settings of the release that it is in, or else drafted ones.
func findSource(ctx context.Context, model string, say func(string, ...any)) (*source, error) {
	found, err := release.Find(model)
	if err != nil {
		return nil, err
	}
	if err := checkRewritable(found); err != nil {
		return nil, err
	}
	if found.Manifest != nil {
		s, err := loadSource(found.Dir)
		if err == nil && found.File != "" {
			s.Variants = found.Variants()[:1]
		}
		return s, err
	}
	d, err := draft.For(ctx, []string{model}, engine.Options{Backend: "cpu"})
	if err != nil {
		return nil, err
	}
	say("Drafted settings for the task %q. If they are wrong, so is what follows: run 'edgectl new' and edit them first.", d.Task)
	return &source{d.Manifest, d.Dir, d.Text}, nil
}

// checkRewritable refuses, before any work, what no candidate can be made from.
func checkRewritable(found release.Found) error {
	if found.Manifest != nil && found.Manifest.Task == manifest.TaskOCR {
		return errors.New("optimize rewrites one model for each variant, and OCR runs a finder and a reader together: " +
			"add a [[variant]] with a lighter pair, such as PP-OCR's mobile models, and compare them with 'edgectl check'")
	}
	file := filepath.Join(found.Dir, found.Variants()[0].File())
	kind, _ := engine.Identify(file) // whoever opens the file says what is wrong with it
	if kind.Format == "TFLite" {
		return fmt.Errorf("%s is a TFLite file, and optimize rewrites only ONNX and GGUF: name an ONNX export of the same model. "+
			"Or make a ladder of TFLite files that you have, such as a float and an int8 one, with 'edgectl new BEST LIGHTER', and measure it with 'edgectl check'", file)
	}
	return nil
}

func loadSource(dir string) (*source, error) {
	m, err := release.Load(dir, nil)
	if err != nil {
		return nil, err
	}
	if m.Task == manifest.TaskAgent {
		return nil, fmt.Errorf("%s is a release of edged itself: name a model", dir)
	}
	if len(m.Variants[0].Entries) > 1 || m.Variants[0].Entries[0].Name != manifest.MainEntry {
		return nil, fmt.Errorf("optimize measures one model at a time, and the variants in %s have the entries %q: copy one's file to another folder, and name that", dir, m.Variants[0].EntryNames())
	}
	text, err := plaintext.ReadFile(filepath.Join(dir, manifest.FileName), tomlfile.MaxBytes)
	return &source{m, dir, string(plaintext.Normalize(text))}, err
}

// filesOf lists a model's file, and those that it keeps its weights in.
func filesOf(dir, model string) ([]string, error) {
	beside, err := weights.Files(filepath.Join(dir, model))
	files := []string{model}
	for _, name := range beside {
		files = append(files, path.Join(path.Dir(model), name))
	}
	return files, err
}

// allFiles lists what a release with this manifest needs from dir.
func allFiles(m *manifest.Manifest, dir string) (map[string]bool, error) {
	needed := map[string]bool{}
	for _, file := range m.Files() {
		needed[file] = true
	}
	for _, v := range m.Variants {
		files, err := weights.OfVariant(dir, v)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			needed[file] = true
		}
	}
	return needed, nil
}

func (s *source) copyTo(dir string) error {
	files, err := allFiles(s.Manifest, s.dir)
	if err != nil {
		return err
	}
	for file := range files {
		err := create(filepath.Join(dir, file), func(to io.Writer) error {
			from, err := os.Open(filepath.Join(s.dir, file))
			if err != nil {
				return err
			}
			defer from.Close()
			_, err = io.Copy(to, from)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func create(file string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	f, err := os.Create(file)
	if err != nil {
		return err
	}
	if err := write(f); err != nil {
		_ = f.Close() // the first error says more
		return err
	}
	return f.Close()
}
