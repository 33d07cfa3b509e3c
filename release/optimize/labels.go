package optimize

import (
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// labelsFile has a row for each sample: its file and its class.
const labelsFile = "labels.csv"

// label gives each sample its class, from labels.csv or else from the name of its folder, and reports whether all have one.
func (j *job) label(samples []sample) (bool, error) {
	names, err := j.source.Classify.ReadLabels(j.source.dir)
	if err != nil {
		return false, err
	}
	listed, err := readLabelsFile(j.Samples)
	if err != nil {
		return false, err
	}
	classes, unknown := classesOf(names), []string(nil)
	for i, s := range samples {
		name := path.Base(path.Dir(s.file))
		if listed != nil {
			name = listed[fileKey(s.file)]
		}
		class, known := classes[classKey(name)]
		if number, err := strconv.Atoi(name); !known && err == nil && number >= 0 && (names == nil || number < len(names)) {
			class, known = number, true
		}
		if samples[i].class = class; !known {
			unknown = append(unknown, s.file)
		}
	}
	if unknown != nil && (listed != nil || len(unknown) < len(samples)) {
		j.Say("%d of %d samples, such as %s, have no class that the model knows, so labels are not used. Name classes as the release does, or by number.",
			len(unknown), len(samples), unknown[0])
	}
	return unknown == nil, nil
}

// classesOf also knows "tabby, tabby cat" as "tabby", unless another class has that very name.
func classesOf(names []string) map[string]int {
	classes := map[string]int{}
	for class, name := range names {
		first, _, _ := strings.Cut(name, ",")
		classes[classKey(first)] = class
	}
	for class, name := range names {
		classes[classKey(name)] = class
	}
	return classes
}

func classKey(name string) string {
	return strings.Join(strings.Fields(strings.ToLower(strings.ReplaceAll(name, "_", " "))), " ")
}

func fileKey(file string) string {
	return path.Clean(strings.ToLower(strings.ReplaceAll(strings.TrimSpace(file), `\`, "/")))
}

// readLabelsFile returns nil if there is none.
func readLabelsFile(dir string) (map[string]string, error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.EqualFold(entry.Name(), labelsFile) {
			continue
		}
		file := filepath.Join(dir, entry.Name())
		text, err := readText(file)
		var listed map[string]string
		if err == nil {
			listed, err = parseLabels(text)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w: give each row a file and its class, as in cat1.jpg,tabby", file, err)
		}
		return listed, nil
	}
	return nil, err
}

// parseLabels takes what spreadsheets save. A header does no harm: it names no sample.
func parseLabels(text string) (map[string]string, error) {
	text = strings.TrimSpace(strings.TrimSuffix(text, "\x1a"))
	r := csv.NewReader(strings.NewReader(text))
	first, _, _ := strings.Cut(text, "\n")
	if at := strings.IndexAny(first, ";\t"); at >= 0 {
		r.Comma = rune(first[at])
	}
	r.FieldsPerRecord, r.LazyQuotes, r.TrimLeadingSpace = -1, true, r.Comma != '\t'
	rows, err := r.ReadAll()
	listed := map[string]string{}
	for _, row := range rows {
		if len(row) < 2 {
			continue
		}
		if namesSample(row[1]) && !namesSample(row[0]) {
			row[0], row[1] = row[1], row[0]
		}
		listed[fileKey(row[0])] = strings.TrimSpace(row[1])
	}
	if err == nil && len(listed) == 0 {
		err = errors.New("no row has two columns")
	}
	return listed, err
}

func namesSample(cell string) bool {
	return slices.Contains([]string{".jpg", ".jpeg", ".png", ".webp", ".npy"}, path.Ext(fileKey(cell)))
}
