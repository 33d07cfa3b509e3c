package draft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edged/engine"
	"edged/release/manifest"
	"edged/task"
	"edged/task/catalog"
)

// maxDictionaries bounds the text files that are tried as a reader's characters.
const maxDictionaries = 64

// ocrRole tells PP-OCR's models apart by their ports. It is empty for a model that could be none of them.
func ocrRole(path string) string {
	inputs, outputs, err := engine.Check(path)
	if err != nil || len(inputs) != 1 || len(outputs) != 1 || len(inputs[0].Shape) != 4 {
		return "" // whoever opens the model says what is wrong with it
	}
	in, out := inputs[0].Shape, outputs[0].Shape
	switch {
	case len(out) == 4 && out[1] <= 1:
		return manifest.EntryFinder
	case len(out) == 3 && in[3] < 0:
		return manifest.EntryReader
	case len(out) == 2 && out[1] == 2:
		return manifest.EntryTurner
	}
	return ""
}

// OCRSet sorts models by their part in reading text. It is nil unless each has a part, and among them are a finder and a reader.
func OCRSet(paths []string) map[string][]string {
	if len(paths) < 2 {
		return nil
	}
	set := map[string][]string{}
	for _, path := range paths {
		role := ocrRole(path)
		if role == "" {
			return nil
		}
		set[role] = append(set[role], path)
	}
	if set[manifest.EntryFinder] == nil || set[manifest.EntryReader] == nil {
		return nil
	}
	return set
}

// forOCR makes a variant of the first model of each part, another of the second of each, and so on. The last of a part serves the rest.
func forOCR(ctx context.Context, home Folder, set map[string][]string, options engine.Options) (Draft, error) {
	var variants []string
	for rung := 0; ; rung++ {
		var files []string
		isNew := false
		for _, role := range []string{manifest.EntryFinder, manifest.EntryReader, manifest.EntryTurner} {
			paths := set[role]
			if paths == nil {
				continue
			}
			isNew = isNew || rung < len(paths)
			file, err := within(home.Dir, paths[min(rung, len(paths)-1)])
			if err != nil {
				return Draft{}, err
			}
			files = append(files, line(role, file, ""))
		}
		if !isNew {
			break
		}
		name := "default"
		if rung > 0 {
			name = fmt.Sprint("variant-", rung+1)
		}
		variants = append(variants, "", "[[variant]]", line("name", name, ""), "files = { "+strings.Join(files, ", ")+" }")
	}

	// The reader's own characters come first, and then any text file that has as many.
	first, misfit := tryOCR(ctx, home, variants, "", options)
	if !errors.Is(misfit, task.ErrLabels) {
		return first, misfit
	}
	var fitting []Draft
	for _, dictionary := range textFiles(home.Dir, filepath.Dir(set[manifest.EntryReader][0])) {
		if draft, err := tryOCR(ctx, home, variants, dictionary, options); err == nil {
			fitting = append(fitting, draft)
		}
	}
	if ctx.Err() != nil || len(fitting) == 0 {
		return Draft{}, cmp.Or(ctx.Err(), misfit)
	}
	if len(fitting) > 1 {
		return Draft{}, fmt.Errorf("both %s and %s have as many characters as the reader knows: keep only the one that it was trained with",
			fitting[0].OCR.Characters, fitting[1].OCR.Characters)
	}
	return fitting[0], nil
}

// within names a model as a model.toml in dir does.
func within(dir, path string) (string, error) {
	absolute, err := filepath.Abs(path)
	file, _ := filepath.Rel(dir, absolute) // two absolute paths always relate
	if err != nil || !filepath.IsLocal(file) {
		return "", errors.Join(err, fmt.Errorf("%s is outside %s: put a release's models in one folder", path, dir))
	}
	return file, nil
}

// textFiles lists those in the release's folder and in another within it.
func textFiles(dir, other string) []string {
	var files []string
	for _, folder := range []string{other, dir} {
		entries, _ := os.ReadDir(folder) // a model has been read from it
		for _, entry := range entries {
			file, err := within(dir, filepath.Join(folder, entry.Name()))
			if err == nil && strings.EqualFold(filepath.Ext(file), ".txt") && !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files[:min(len(files), maxDictionaries)]
}

func tryOCR(ctx context.Context, home Folder, variants []string, dictionary string, options engine.Options) (Draft, error) {
	dir := home.Dir
	lines := append(heading(cmp.Or(home.Name, manifest.TaskOCR), manifest.TaskOCR), variants...)
	var t table
	if dictionary != "" {
		t.set("characters", dictionary, "one to a line, in the reader's order")
	}
	t.offer("min_score", 0.5, "a line that scores less is left out")
	t.offer("shortest_side", 736, "a smaller image is enlarged to this: lower it for speed, if the text is large")
	t.offer("longest_side", 2000, "a larger one is reduced to this: lower it to save memory")
	text := strings.Join(slices.Concat(lines, []string{"", "[ocr]"}, t.lines), "\n") + "\n"
	m, err := manifest.Parse([]byte(text))
	if err != nil {
		return Draft{}, err
	}
	fit, err := catalog.Load(m, dir)
	if err != nil {
		return Draft{}, err
	}
	for i, v := range m.Variants {
		opened, err := task.Open(dir, v, options)
		if err != nil {
			return Draft{}, err
		}
		_, err = fit.Variant(ctx, m, i, opened.Model)
		opened.Close()
		if err != nil {
			return Draft{}, err
		}
	}
	return Draft{Dir: dir, Text: text, Manifest: m}, nil
}
