package manifest

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"edged/internal/plaintext"
	"edged/internal/tomlfile"
)

const maxLabelBytes = 8 << 20

func (c *Image) readLabelsKey(t *tomlfile.Table) {
	switch labels := t.Value("labels").(type) {
	case nil:
	case []any:
		for _, item := range labels {
			label, ok := item.(string)
			if !ok {
				t.Refuse("labels", "holds %.40q, which is not text: put each label in quotes", fmt.Sprint(item))
			}
			c.Labels = append(c.Labels, label)
		}
	default:
		c.LabelsFile = readPath(t, "labels")
	}
}

// ReadLabels returns the labels of the release in dir, or nil if it has none.
func (c *Image) ReadLabels(dir string) ([]string, error) {
	if c.LabelsFile == "" {
		return c.Labels, nil
	}
	path := filepath.Join(dir, c.LabelsFile)
	data, err := plaintext.ReadFile(path, maxLabelBytes)
	if err != nil {
		return nil, err
	}
	labels, err := parseLabels(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return labels, nil
}

// parseLabels skips blank lines. Were one a class, the count would no longer
// match the model's, and the release would be refused.
func parseLabels(data []byte) ([]string, error) {
	var labels []string
	for i, line := range strings.Split(string(plaintext.Normalize(data)), "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return nil, fmt.Errorf("line %d is not UTF-8 text: save the file as UTF-8", i+1)
		}
		if label := strings.Trim(line, " \t\u00a0\x1a"); label != "" {
			labels = append(labels, label)
		}
	}
	if len(labels) == 0 {
		return nil, errors.New("holds no labels: write one to a line, in the order of the model's classes")
	}
	return labels, nil
}
