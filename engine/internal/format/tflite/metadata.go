package tflite

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"edged/engine/internal/format/mapfile"
	"edged/internal/plaintext"
)

// The fields of the tables in TFLite's schema for metadata.
const (
	describedSubgraphs = 3
	describedInputs    = 2
	describedOutputs   = 3
	describedUnits     = 4
	describedFiles     = 6

	unitKind          = 0
	unitOptions       = 1
	unitNormalization = 1 // a kind
	normalizationMean = 0
	normalizationStd  = 1

	fileName        = 0
	fileKind        = 2
	fileAxisLabels  = 2 // a kind
	fileValueLabels = 3 // likewise
)

// maxPackedBytes bounds each of the files that are packed into a model.
const maxPackedBytes = 8 << 20

// ReadMetadata returns what the model at path says of itself, under the keys that ONNX exporters use where there are any:
// "names" is a Python dictionary of its classes. "pixel_mean" and "pixel_std" are JSON lists, which apply to pixels from 0 to 255.
func ReadMetadata(path string) (map[string]string, error) { return mapfile.Read(path, metadataOf) }

func metadataOf(data []byte) (found map[string]string, err error) {
	defer catch(&err)
	m := openModel(data, true)
	packed := packedFiles(data)
	found = exporterMetadata(packed)
	described := m.description()
	if described.count(describedInputs) > 0 {
		addNormalization(found, described.item(describedInputs, 0, "input"))
	}
	if labels := labelsOf(described, packed); len(labels) > 0 {
		found["names"] = pythonDictionary(labels)
	}
	return found, nil
}

// description returns the metadata of the first subgraph, if there is any.
func (m *model) description() table {
	for i := range m.root.count(modelMetadata) {
		entry := m.root.item(modelMetadata, i, "metadata entry")
		if entry.text(metadataName) != "TFLITE_METADATA" {
			continue
		}
		root := rootOf(m.buffer(entry.int32(metadataBuffer)))
		if root.count(describedSubgraphs) > 0 {
			return root.item(describedSubgraphs, 0, "subgraph")
		}
	}
	return table{}
}

// packedFiles returns a reader of the zip archive that may follow the FlatBuffer. It gives nil for a file that is not there.
func packedFiles(data []byte) func(name string) []byte {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	return func(name string) []byte {
		if err != nil {
			return nil
		}
		file, err := archive.Open(name)
		if err != nil {
			return nil
		}
		defer file.Close()
		content, err := io.ReadAll(io.LimitReader(file, maxPackedBytes+1))
		need(err == nil, "%.80q within it cannot be unpacked", name)
		support(len(content) <= maxPackedBytes, "a file of more than %d MiB within a TFLite model", maxPackedBytes>>20)
		return content
	}
}

// exporterMetadata reads what Ultralytics packs, which has the keys of its ONNX files.
func exporterMetadata(packed func(string) []byte) map[string]string {
	found := map[string]string{}
	var entries map[string]json.RawMessage
	if json.Unmarshal(packed("metadata.json"), &entries) != nil {
		return found
	}
	for key, raw := range entries {
		text := string(raw)
		_ = json.Unmarshal(raw, &text) // what is no string stays as it is written
		found[key] = text
	}
	var names map[int]string
	if json.Unmarshal(entries["names"], &names) == nil {
		labels := make([]string, len(names))
		for index := range labels {
			labels[index] = names[index]
		}
		found["names"] = pythonDictionary(labels)
	}
	return found
}

func addNormalization(found map[string]string, input table) {
	for i := range input.count(describedUnits) {
		unit := input.item(describedUnits, i, "process unit")
		if unit.int8(unitKind) != unitNormalization {
			continue
		}
		for key, field := range map[string]int{"pixel_mean": normalizationMean, "pixel_std": normalizationStd} {
			text, err := json.Marshal(unit.child(unitOptions).floats(field))
			need(err == nil, "its input's %s is not finite", key)
			found[key] = string(text)
		}
	}
}

// labelsOf reads the first list of labels that an output has. Any others are translations.
func labelsOf(described table, packed func(string) []byte) []string {
	for i := range described.count(describedOutputs) {
		output := described.item(describedOutputs, i, "output")
		for j := range output.count(describedFiles) {
			file := output.item(describedFiles, j, "associated file")
			if kind := file.int8(fileKind); kind == fileAxisLabels || kind == fileValueLabels {
				content := packed(file.text(fileName))
				need(content != nil, "it lacks its labels, %.80q", file.text(fileName))
				return linesOf(content)
			}
		}
	}
	return nil
}

func linesOf(content []byte) (lines []string) {
	for line := range strings.Lines(strings.TrimRight(string(plaintext.Normalize(content)), "\n")) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

func pythonDictionary(labels []string) string {
	escape := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	entries := make([]string, len(labels))
	for index, label := range labels {
		entries[index] = fmt.Sprintf("%d: '%s'", index, escape.Replace(label))
	}
	return "{" + strings.Join(entries, ", ") + "}"
}
