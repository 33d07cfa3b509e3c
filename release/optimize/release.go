package optimize

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"edged/internal/human"
	"edged/release/manifest"
)

// What a run leaves beside the release. None of it is pushed.
const (
	ChartFile     = "frontier.svg"
	reportFile    = "report.json"
	droppedFolder = "dropped"
)

func (j *job) writeRelease() error {
	text, err := withVariants(j.source.text, variantTables(j.Ladder()))
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(j.dir, manifest.FileName), []byte(text), 0o644); err != nil {
		return err
	}
	m, err := manifest.Load(j.dir)
	if err != nil {
		return err
	}
	if err := j.clearDropped(m); err != nil {
		return err
	}
	if err := j.clearInputs(); err != nil {
		return err
	}
	report, err := json.MarshalIndent(j.Report, "", "  ")
	return errors.Join(err, os.WriteFile(filepath.Join(j.dir, reportFile), append(report, '\n'), 0o644), os.WriteFile(filepath.Join(j.dir, ChartFile), j.chart(), 0o644))
}

func (j *job) clearDropped(m *manifest.Manifest) error {
	needed, err := allFiles(m, j.dir)
	if err != nil {
		return err
	}
	unwanted := map[string]bool{}
	for _, c := range j.Candidates {
		if c.File == "" || needed[c.File] {
			continue
		}
		files, err := filesOf(j.dir, c.File)
		if err != nil {
			return err
		}
		for _, file := range files {
			unwanted[file] = !needed[file]
		}
		if c.File = path.Join(droppedFolder, c.File); !j.KeepDropped {
			c.File = ""
		}
	}
	for file, goes := range unwanted {
		from, to := filepath.Join(j.dir, file), filepath.Join(j.dir, droppedFolder, file)
		if goes && j.KeepDropped {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(to), 0o755), os.Rename(from, to))
		} else if goes {
			err = errors.Join(err, os.Remove(from))
		}
	}
	return err
}

func (j *job) clearInputs() error {
	from := filepath.Join(j.dir, inputsFolder)
	if _, err := os.Stat(from); err != nil || !j.KeepDropped {
		return os.RemoveAll(from)
	}
	dropped := filepath.Join(j.dir, droppedFolder)
	return errors.Join(os.MkdirAll(dropped, 0o755), os.Rename(from, filepath.Join(dropped, inputsFolder)))
}

func variantTables(ladder []*Candidate) string {
	var text strings.Builder
	for _, c := range ladder {
		file, _ := json.Marshal(c.File) // text in JSON is text in TOML
		fmt.Fprintf(&text, "[[variant]]%20s # %s, %s\nname = %q\nfile = %s\n", "", c.Latency(), human.Bytes(c.FileBytes), c.Name, file)
		if c.Quality != nil {
			fmt.Fprintf(&text, "quality = %g\n", max(math.Floor(*c.Quality*1e4), 1)/1e4)
		}
		if c.Size != (manifest.Size{}) {
			fmt.Fprintf(&text, "size = [%d, %d]\n", c.Size.Height, c.Size.Width)
		}
		text.WriteString(c.Preprocessing + "\n")
	}
	return text.String()
}

var (
	variantHeader = regexp.MustCompile(`(?i)^\s*\[\[\s*["']?variant["']?\s*]]`)
	tableHeader   = regexp.MustCompile(`^\s*\[+\s*["']?[A-Za-z]`)
)

// withVariants replaces a model.toml's variants. It keeps the comments, unless the file is laid out so that only a parser can tell what is what.
func withVariants(text, tables string) (string, error) {
	var edited strings.Builder
	inVariant, pending := false, tables
	for line := range strings.Lines(text) {
		if variantHeader.MatchString(line) {
			edited.WriteString(pending)
			inVariant, pending = true, ""
		} else if inVariant = inVariant && !tableHeader.MatchString(line); !inVariant {
			edited.WriteString(line)
		}
	}
	if pending == "" && sameSettings(text, edited.String()) {
		return strings.TrimSpace(edited.String()) + "\n", nil
	}
	var keys map[string]any
	if err := toml.Unmarshal([]byte(text), &keys); err != nil {
		return "", fmt.Errorf("%s: %w", manifest.FileName, err)
	}
	maps.DeleteFunc(keys, func(key string, _ any) bool { return strings.EqualFold(key, "variant") })
	settings, err := toml.Marshal(keys)
	return string(settings) + "\n" + tables, err
}

func sameSettings(a, b string) bool {
	first, errFirst := manifest.Parse([]byte(a))
	second, errSecond := manifest.Parse([]byte(b))
	if errFirst != nil || errSecond != nil {
		return false
	}
	first.Variants, second.Variants = nil, nil
	return reflect.DeepEqual(first, second)
}
