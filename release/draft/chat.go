package draft

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"

	"edged/engine"
	"edged/release"
	"edged/release/manifest"
)

// forChat drafts a ladder of language models. It checks them without loading their weights.
func forChat(dir string, paths []string) (Draft, error) {
	settings := manifest.DefaultChat
	text := fmt.Sprintf(`name = %q
version = "1.0.0"
task = "chat"

[chat]
context = %d  # tokens in a prompt and its answer together, unless the model was trained on fewer
slots = %d       # answers at once, each with a cache of that size
cache = %q  # or "int8", at about half the memory
`, cmp.Or(manifest.NameOfFile(filepath.Base(paths[0])), "chat"), settings.Context, settings.Slots, settings.Cache)
	for _, path := range paths {
		whole, _ := filepath.Abs(path) // Home has found the working folder
		file, err := filepath.Rel(dir, whole)
		if err != nil || !filepath.IsLocal(file) {
			return Draft{}, fmt.Errorf("%s is outside %s: put all the models of a release in one folder", path, dir)
		}
		if _, _, err := engine.Check(path); err != nil {
			return Draft{}, err
		}
		if err := release.CheckChat(path); err != nil {
			return Draft{}, err
		}
		text += "\n[[variant]]\nfile = " + strconv.Quote(file) + "\n"
	}
	m, err := manifest.Parse([]byte(text))
	return Draft{Dir: dir, Text: text, Manifest: m}, err
}
