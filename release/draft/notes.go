package draft

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"

	"edged/engine"
	"edged/release/manifest"
	"edged/task/vision"
)

const (
	configFile    = "config.json"
	imageFile     = "preprocessor_config.json"
	processorFile = "processor_config.json" // which may hold the other as its image_processor
)

var labelFiles = []string{"classes.txt", "labels.txt"}

// NoteFiles lists what is worth fetching from a repository along with its ONNX model.
var NoteFiles = append([]string{configFile, imageFile, processorFile, labelFiles[0], labelFiles[1]}, sentenceFiles...)

// notes is what exporters leave in and beside a model. What is missing stays zero.
type notes struct {
	labels     any    // a file's name, a list, or nil
	labelsFrom string // where they were found

	problemType, modelType string
	architectures          []string

	training training
	// imageErr says why the files cannot be followed. It matters only to a model that takes images.
	imageErr error

	levels levels // which overrule those of training

	yoloTask string
	yoloSize []int
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

// HasNotes reports whether a folder has files that describe a model.
func HasNotes(dir string) bool {
	return exists(dir, configFile) || exists(dir, imageFile) || exists(dir, processorFile) || exists(dir, manifest.DefaultTokenizer)
}

// readNotes fails on a file that does not parse.
func readNotes(dir, model string) (notes, error) {
	config, err := readObject(dir, configFile)
	if err != nil {
		return notes{}, err
	}
	processor, err := readProcessor(dir)
	if err != nil {
		return notes{}, err
	}
	var n notes
	config.get("problem_type", &n.problemType)
	config.get("model_type", &n.modelType)
	config.get("architectures", &n.architectures)
	if timm := timmSettings(config); timm.present() {
		n.training = timmTraining(timm, config)
	} else if processor.present() {
		n.training = processorTraining(processor, config, n.modelType)
	}

	outline, _ := engine.ReadOutline(model) // opening the model reports what is wrong with it
	n.levels.white, n.levels.evidence = vision.GraphWhite(outline)
	metadata := outline.Metadata
	n.levels.readMetadata(metadata)
	if metadata["stride"] != "" { // which only Ultralytics writes
		n.yoloTask = metadata["task"]
	}
	_ = json.Unmarshal([]byte(metadata["imgsz"]), &n.yoloSize) // other exporters write no such list
	n.findLabels(dir, config, metadata)
	n.imageErr = cmp.Or(config.err(), processor.err())
	return n, nil
}

// readProcessor looks for an image processor's settings where transformers does.
func readProcessor(dir string) (*object, error) {
	outer, err := readObject(dir, processorFile)
	if err != nil {
		return nil, err
	}
	nested := outer.object("image_processor")
	if nested.present() || nested.err() != nil {
		return nested, nil
	}
	return readObject(dir, imageFile)
}
