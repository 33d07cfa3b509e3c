package manifest

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"edged/internal/plaintext"
	"edged/internal/tomlfile"
)

// Values of the [classify] table's choices.
const (
	ResizeCrop    = "crop"
	ResizeStretch = "stretch"

	ChannelsRGB = "rgb"
	ChannelsBGR = "bgr"

	ScoresAuto    = "auto"
	ScoresSoftmax = "softmax"
	ScoresSigmoid = "sigmoid"
	ScoresRaw     = "raw"
)

const (
	maxLabelBytes = 8 << 20
	maxTopK       = 100_000
)

// Classify is the [classify] table: how an image becomes the model's input,
// and its output becomes labels.
type Classify struct {
	Labels       []string // written in the manifest
	LabelsFile   string   // or kept in a file, one to a line
	PixelMax     float64  // the value of white, before Mean and Std apply
	Mean, Std    []float64
	Channels     string
	Resize       string
	CropFraction float64
	Size         int // of a side that the model leaves open
	Scores       string
	TopK         int
}

func readClassify(t *tomlfile.Table) *Classify {
	c := &Classify{}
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
	c.PixelMax = t.Number("pixel_max", 1, 1, 65535)
	c.Mean, c.Std = readPerChannel(t, "mean"), readPerChannel(t, "std")
	if slices.ContainsFunc(c.Mean, func(mean float64) bool { return mean > c.PixelMax }) {
		t.Refuse("mean", "is above %g, the value of white: for means from 0 to 255, add pixel_max = 255", c.PixelMax)
	}
	if slices.ContainsFunc(c.Std, func(std float64) bool { return std <= 0 }) {
		t.Refuse("std", "must be above zero, since pixels are divided by it")
	}
	c.Channels = t.Choice("channels", ChannelsRGB, ChannelsBGR)
	c.Resize = t.Choice("resize", ResizeCrop, ResizeStretch)
	c.CropFraction = t.Number("crop_fraction", 1, 0.1, 1)
	if c.Resize != ResizeCrop && t.Has("crop_fraction") {
		t.Refuse("crop_fraction", `has no effect unless resize = "crop": remove one of them`)
	}
	c.Size = t.Int("size", 224, 1, 4096)
	c.Scores = t.Choice("scores", ScoresAuto, ScoresSoftmax, ScoresSigmoid, ScoresRaw)
	c.TopK = t.Int("top_k", 5, 1, maxTopK)
	return c
}

func readPerChannel(t *tomlfile.Table, key string) []float64 {
	values := t.Numbers(key)
	if t.Has(key) && len(values) != 1 && len(values) != 3 {
		t.Refuse(key, "has %d numbers: give one, or one for each of the three channels", len(values))
	}
	return values
}

// ReadLabels returns the labels of the release in dir, or nil if it has none.
func (c *Classify) ReadLabels(dir string) ([]string, error) {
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
