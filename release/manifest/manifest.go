// Package manifest reads model.toml, the description of a release.
package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"edged/internal/plaintext"
	"edged/internal/tomlfile"
)

// FileName is the manifest's name in a release's folder.
const FileName = "model.toml"

// MaxVariants bounds a ladder, all of which stays in memory.
const MaxVariants = 16

// Manifest is a checked model.toml.
type Manifest struct {
	Name, Version, Task string
	LatencyBudget       time.Duration // zero when there is none
	Variants            []Variant     // best first
	Priority            int           // the model's share of a heat budget, against other models'
	Classify            *Image        // set when Task is TaskClassify
	Detect              *Detect       // and so on
	Embed               *Embed
	Chat                *Chat
}

// Variant is one rung of the ladder. File is a clean slash path inside the release's folder.
type Variant struct {
	Name, File string
	Quality    float64 // on the author's own scale; zero when not given
	Size       Size    // overrides the task's, unless zero
}

// Parse checks the text of a model.toml.
func Parse(data []byte) (*Manifest, error) {
	m, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", FileName, err)
	}
	return m, nil
}

func parse(data []byte) (*Manifest, error) {
	top, err := tomlfile.Parse(data)
	if err != nil {
		return nil, err
	}
	m := &Manifest{
		Name:          readName(top, "name", "", "faces"),
		Version:       readName(top, "version", "", "1.0.0"),
		Task:          readTask(top),
		LatencyBudget: top.Duration("latency_budget", 0, time.Microsecond, time.Hour),
		Priority:      top.Int("priority", 1, 1, 100),
	}
	m.Variants = readVariants(top, m.row().image != nil)
	m.matchTask(top)
	m.readSettings(top)
	return m, top.Err()
}

func readVariants(top *tomlfile.Table, takesImages bool) []Variant {
	tables := top.Tables("variant")
	if len(tables) == 0 || len(tables) > MaxVariants {
		top.Refuse("variant", "appears %d times: give 1 to %d [[variant]] tables, each with a name and a file",
			len(tables), MaxVariants)
		return nil
	}
	var variants []Variant
	for _, t := range tables {
		file := readPath(t, "file")
		name := readName(t, "name", NameOfFile(file), "large")
		if slices.ContainsFunc(variants, func(v Variant) bool { return v.Name == name }) {
			t.Refuse("name", "repeats %q: give each variant its own name", name)
		}
		v := Variant{Name: name, File: file, Quality: readQuality(t, variants)}
		if takesImages {
			v.Size = readSize(t, Size{})
		}
		variants = append(variants, v)
	}
	return variants
}

func readQuality(t *tomlfile.Table, better []Variant) float64 {
	quality := t.Number("quality", 0, 1e-6, 1e6)
	if len(better) == 0 {
		return quality
	}
	if above := better[len(better)-1].Quality; (above == 0) != (quality == 0) {
		t.Refuse("quality", "is set for only some variants: give it for all of them or none")
	} else if quality > above {
		t.Refuse("quality", "is above the %g of the variant before it: put the best variant first", above)
	}
	return quality
}

// Load reads the manifest in dir and checks that the files it names are there.
func Load(dir string) (*Manifest, error) { return LoadWithout(dir, nil) }

// LoadWithout is Load for a device that holds only part of a ladder: it leaves out the named variants.
func LoadWithout(dir string, variants []string) (*Manifest, error) {
	path := filepath.Join(dir, FileName)
	data, err := plaintext.ReadFile(path, tomlfile.MaxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: a release is a folder with a %s", err, FileName)
	}
	if err != nil {
		return nil, err
	}
	m, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	m.Variants = slices.DeleteFunc(m.Variants, func(v Variant) bool { return slices.Contains(variants, v.Name) })
	if len(m.Variants) == 0 {
		return nil, fmt.Errorf("%s has no variant but %q, which this device left out", path, variants)
	}
	for _, file := range m.Files() {
		info, err := os.Stat(filepath.Join(dir, file))
		if err != nil {
			return nil, fmt.Errorf("%s names %q: %w: put the file there or correct the name", path, file, err)
		}
		if !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s names %q, which is not an ordinary file", path, file)
		}
	}
	if image := m.Image(); image != nil {
		if _, err := image.ReadLabels(dir); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// Files lists every file of the release but model.toml, once each, as clean relative slash paths.
func (m *Manifest) Files() []string {
	var files []string
	add := func(file string) {
		if file != "" && !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	for _, v := range m.Variants {
		add(v.File)
	}
	for _, file := range m.taskFiles() {
		add(file)
	}
	return files
}

// ForFile returns the model.toml that makes a bare model file a release of one
// variant, named after the file and to be kept beside it.
func ForFile(path, version string) ([]byte, error) {
	file := filepath.Base(path)
	name := NameOfFile(file)
	if name == "" || file != strings.TrimSpace(file) {
		return nil, fmt.Errorf("cannot name a model after the file %q: rename it, or write a %s", file, FileName)
	}
	keys := map[string]any{"name": name, "version": version, "variant": []map[string]string{{"name": "default", "file": file}}}
	if IsGGUF(file) {
		keys["task"] = TaskChat // which an older device refuses by name
	}
	data, err := toml.Marshal(keys)
	if err != nil {
		return nil, err
	}
	if _, err := parse(data); err != nil {
		return nil, fmt.Errorf("cannot make a release of %s: %w", path, err)
	}
	return data, nil
}
