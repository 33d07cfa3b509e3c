package engine

import (
	"fmt"

	"edged/engine/internal/decoder"
	"edged/engine/internal/format"
	"edged/engine/internal/source"
)

// FileKind says what a model's file is.
type FileKind struct {
	// Format is "GGUF", "TFLite" or "ONNX". ONNX has no signature, so it stands for any file that is not known to be something else.
	Format string
	// Decoder says that the file holds a model which predicts the next token, and so is for OpenLanguage.
	// A GGUF file may hold something else, such as an encoder of text or of images.
	Decoder bool
}

// Identify says what the file at path is by its content, whatever its name. It reads no weights, and does not say
// whether edged can run the model: Check does.
func Identify(path string) (FileKind, error) {
	f, err := format.Of(path)
	kind := FileKind{Format: f.Name}
	if err != nil {
		return kind, fmt.Errorf("%s: %w", path, err)
	}
	if f.OpenWeights == nil {
		return kind, nil
	}
	file, err := f.OpenWeights(path)
	if err != nil {
		return kind, fmt.Errorf("%s: %w", path, err)
	}
	defer file.Close()
	kind.Decoder = decoder.IsIn(file)
	return kind, nil
}

// IsLanguageModel reports whether Identify finds a decoder in the file at path.
func IsLanguageModel(path string) bool {
	kind, _ := Identify(path) // whoever opens the file reports what is wrong
	return kind.Decoder
}

// Check reads the model at path and reports what Open would find wrong with it, without touching a GPU.
// Of a language model it reports what OpenLanguage would, and no ports.
func Check(path string) (inputs, outputs []Port, err error) {
	f, _ := format.Of(path) // source.Load reports what is wrong
	if f.OpenWeights != nil {
		return nil, nil, checkLanguage(path)
	}
	loaded, err := source.Load(path)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return portsOf(loaded.Inputs), portsOf(loaded.Outputs), nil
}

func checkLanguage(path string) error {
	file, err := format.OpenWeights(path)
	if err == nil {
		defer file.Close()
		err = decoder.Check(file)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Metadata is a GGUF file's keys. Each value is a string, bool, int64 or float64, or a slice of one of them.
type Metadata map[string]any

// ReadMetadata reads a GGUF file's keys, and none of its weights.
func ReadMetadata(path string) (Metadata, error) {
	file, err := format.OpenWeights(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	defer file.Close()
	return file.Metadata, nil
}
