package draft

import (
	"cmp"
	"encoding/json"
	"math"
	"os"
	"path/filepath"

	"edged/internal/plaintext"
	"edged/release/manifest"
)

const (
	maxNoteBytes = 8 << 20
	configFile   = "config.json"
	imageFile    = "preprocessor_config.json"
)

// NoteFiles lists what is worth fetching from a repository along with its ONNX model.
var NoteFiles = append([]string{configFile, imageFile, "classes.txt", "labels.txt"}, sentenceFiles...)

// training is how a model's images were prepared.
type training struct {
	source                 string
	resize, filter         string
	antialias              bool
	cropFraction, pixelMax float64
	mean, std              []float64
	size                   []int
}

// notes is what exporters leave in and beside a model. What is missing or unreadable stays zero.
type notes struct {
	labels   any // a file's name, a list, or nil
	training training
	yoloTask string
	yoloSize []int
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

func hasNotes(dir string) bool {
	return exists(dir, configFile) || exists(dir, manifest.DefaultTokenizer)
}

// readJSON fills the fields whose types fit, and leaves the rest.
func readJSON(dir, name string, into any) {
	if data, err := plaintext.ReadFile(filepath.Join(dir, name), maxNoteBytes); err == nil {
		_ = json.Unmarshal(plaintext.UTF8(data), into)
	}
}

func readNotes(dir, model string) (n notes) {
	var config struct {
		Labels map[int]string `json:"id2label"`
		Timm   timmConfig     `json:"pretrained_cfg"`
	}
	var images processorConfig
	readJSON(dir, configFile, &config)
	readJSON(dir, imageFile, &images)
	if n.training = config.Timm.training(); n.training.source == "" {
		n.training = images.training()
	}

	metadata := readMetadata(model)
	n.yoloTask = metadata["task"]
	if metadata["stride"] == "" { // which only Ultralytics writes
		n.yoloTask = ""
	}
	_ = json.Unmarshal([]byte(metadata["imgsz"]), &n.yoloSize)
	if labels := orList(pythonNames(metadata["names"]), inOrder(config.Labels)); labels != nil {
		n.labels = labels
	}
	for _, name := range []string{"classes.txt", "labels.txt"} {
		if exists(dir, name) && n.yoloTask == "" {
			n.labels = name
		}
	}
	return n
}

// inOrder lists labels whose indices leave no gap.
func inOrder(labels map[int]string) (list []string) {
	for i := range len(labels) {
		label, ok := labels[i]
		if !ok {
			return nil
		}
		list = append(list, label)
	}
	return list
}

type timmConfig struct {
	Size          []int `json:"input_size"`
	Interpolation string
	CropFraction  float64 `json:"crop_pct"`
	CropMode      string  `json:"crop_mode"`
	Mean, Std     []float64
}

func (c timmConfig) training() training {
	if len(c.Size) != 3 {
		return training{}
	}
	t := training{source: configFile, resize: manifest.ResizeCrop, cropFraction: min(c.CropFraction, 1), antialias: true, mean: c.Mean, std: c.Std, size: c.Size[1:]}
	if c.Interpolation == manifest.FilterBicubic {
		t.filter = c.Interpolation
	}
	if c.CropMode == "squash" {
		t.resize = manifest.ResizeStretch
	}
	return t
}

// processorConfig belongs to an image processor of Hugging Face's transformers.
type processorConfig struct {
	Normalize    *bool     `json:"do_normalize"`
	Mean         []float64 `json:"image_mean"`
	Std          []float64 `json:"image_std"`
	Resample     int
	Size         sides
	Crops        bool    `json:"do_center_crop"`
	CropSize     sides   `json:"crop_size"`
	CropFraction float64 `json:"crop_pct"`
}

// sides is written as one number, a height and width, or the shortest edge.
type sides struct{ Height, Width int }

func (s *sides) UnmarshalJSON(data []byte) error {
	var side int
	var named map[string]int
	_, _ = json.Unmarshal(data, &side), json.Unmarshal(data, &named) // at most one fits
	*s = sides{cmp.Or(side, named["height"], named["shortest_edge"]), cmp.Or(side, named["width"], named["shortest_edge"])}
	return nil
}

func (c processorConfig) training() training {
	if c.Size.Height <= 0 {
		return training{}
	}
	t := training{source: imageFile, resize: manifest.ResizeStretch, antialias: true, size: []int{c.Size.Height, c.Size.Width}}
	if c.Normalize == nil || *c.Normalize {
		t.mean, t.std = c.Mean, c.Std
	}
	const pillowBicubic = 3
	if c.Resample == pillowBicubic {
		t.filter = manifest.FilterBicubic
	}
	if c.Crops && c.CropSize.Height > 0 {
		c.CropFraction = math.Floor(1e5*float64(c.CropSize.Height)/float64(c.Size.Height)) / 1e5
		t.size = []int{c.CropSize.Height, c.CropSize.Width}
	}
	if c.CropFraction > 0 {
		t.resize, t.cropFraction = manifest.ResizeCrop, min(c.CropFraction, 1)
	}
	return t
}
