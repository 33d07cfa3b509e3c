// Package manifest reads model.toml, the description of a release.
package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"edged/internal/plaintext"
	"edged/internal/tomlfile"
)

// FileName is the manifest's name in a release's folder.
const FileName = "model.toml"

// Manifest is a checked model.toml.
type Manifest struct {
	Name, Version, Task string
	// TaskOmitted says that nothing in the text decides the task. Task is then
	// TaskTensor, until package release has seen what the files hold.
	TaskOmitted   bool
	LatencyBudget time.Duration // zero when there is none
	Variants      []Variant     // best first
	States        []State
	SequenceIdle  time.Duration // for which a sequence's state outlasts its latest request
	Priority      int           // the model's share of a heat budget, against other models'
	Classify      *Image        // set when Task is TaskClassify
	Detect        *Detect       // set for TaskDetect, TaskSegment and TaskPose
	OCR           *OCR          // and so on
	Embed         *Embed
	Chat          *Chat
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
	m.inferTask(top)
	variants := top.Tables("variant")
	m.Variants = readVariants(top, variants, m.Task, m.row().image != nil)
	m.readSettings(top, variants)
	for i := 0; m.OCR != nil && i < len(m.Variants); i++ {
		m.Variants[i].readOCR(variants[i], *m.OCR)
	}
	m.readStates(top)
	return m, top.Err()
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
		for _, entry := range v.Entries {
			add(entry.File)
		}
	}
	for _, file := range m.taskFiles() {
		add(file)
	}
	return files
}
