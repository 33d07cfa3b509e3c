// Package format holds the table of model formats, and finds a file's row by its content.
package format

import (
	"errors"
	"io"
	"os"

	"edged/engine/internal/format/gguf"
	"edged/engine/internal/format/onnx"
	"edged/engine/internal/format/tflite"
	"edged/engine/internal/graph"
)

// Format is one kind of model file. It has either the readers of a graph or OpenWeights.
type Format struct {
	Name string
	// ReadGraph reads a file that spells its graph out. With an error that lists what edged lacks, it also returns what it could read.
	ReadGraph func(path string) (*graph.Graph, error)
	// ReadHollow is ReadGraph with tensor.Hollow in place of the weights.
	ReadHollow func(path string) (*graph.Graph, error)
	// ReadMetadata returns what the exporter of such a file recorded.
	ReadMetadata func(path string) (map[string]string, error)
	// NeedsFP32, which may be nil, reports a model that is not to run in fp16 unless its user asks for that.
	NeedsFP32 func(path string) bool
	// OpenWeights maps a file of named weights and settings, from which a family in package decoder makes the graph.
	OpenWeights func(path string) (*gguf.File, error)

	matches func(head []byte) bool
	refusal error // for a file that edged knows to be no model
}

// headBytes is how much of a file matches is given, if the file has that much.
const headBytes = 64

// The first row that matches decides. ONNX has no signature, so it comes last and takes the rest.
var formats = []Format{
	{Name: "GGUF", matches: gguf.Matches, OpenWeights: gguf.Open},
	{Name: "TFLite", matches: tflite.Matches, ReadGraph: tflite.ReadFile, ReadHollow: tflite.ReadHollow, ReadMetadata: tflite.ReadMetadata,
		NeedsFP32: tflite.IsFloat}, // in fp16, some of MediaPipe's masks are off by a tenth,
	{matches: startsWith("version https://git-lfs"), refusal: errors.New("a Git LFS pointer, not a model: run 'git lfs pull'")},
	{matches: startsWith("PK\x03\x04"), refusal: errors.New("a zip archive or PyTorch checkpoint, not an ONNX model: export it with torch.onnx.export")},
	{Name: "ONNX", matches: startsWith(""), ReadGraph: onnx.ReadFile, ReadHollow: onnx.ReadHollow, ReadMetadata: onnx.ReadMetadata},
}

func startsWith(signature string) func([]byte) bool {
	return func(head []byte) bool {
		return len(head) >= len(signature) && string(head[:len(signature)]) == signature
	}
}

// Of returns the format of the file at path, whatever its name. Its errors leave it to the caller to name the path.
func Of(path string) (Format, error) {
	head, err := readHead(path)
	if err != nil {
		return Format{}, err
	}
	at := 0
	for !formats[at].matches(head) {
		at++
	}
	return formats[at], formats[at].refusal
}

func readHead(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if !info.Mode().IsRegular() { // opening a pipe could wait for ever
		return nil, errors.New("not a file: give the path of an .onnx, .tflite or .gguf file")
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer f.Close()
	head, err := io.ReadAll(io.LimitReader(f, headBytes))
	return head, errors.Unwrap(err)
}

// OpenWeights maps the file at path, which must be in a format that has OpenWeights.
func OpenWeights(path string) (*gguf.File, error) {
	f, err := Of(path)
	if err != nil {
		return nil, err
	}
	if f.OpenWeights == nil {
		return nil, gguf.ErrNotGGUF
	}
	return f.OpenWeights(path)
}
