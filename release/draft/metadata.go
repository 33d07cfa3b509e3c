package draft

import (
	"io"
	"os"
	"regexp"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	metadataField = 14 // of ONNX's ModelProto
	maxFields     = 1000
)

func readMetadata(model string) map[string]string {
	file, err := os.Open(model)
	if err != nil {
		return nil
	}
	defer file.Close()
	return metadataOf(file)
}

// metadataOf steps over the graph without reading it, and stops at anything malformed.
func metadataOf(model io.ReaderAt) map[string]string {
	entries, at, budget := map[string]string{}, int64(0), uint64(maxNoteBytes)
	for range maxFields {
		var head [20]byte // two varints
		count, _ := model.ReadAt(head[:], at)
		field, kind, tagBytes := protowire.ConsumeTag(head[:count])
		value, valueBytes := protowire.ConsumeVarint(head[max(tagBytes, 0):count])
		if tagBytes < 0 || valueBytes < 0 {
			break
		}
		if at += int64(tagBytes + valueBytes); kind != protowire.BytesType {
			continue
		}
		if field == metadataField && value <= budget {
			entry := make([]byte, value)
			count, _ = model.ReadAt(entry, at)
			key, rest := cutText(entry[:count])
			entries[key], _ = cutText(rest)
			budget -= value
		}
		at += int64(value)
	}
	return entries
}

// cutText takes a string field whose tag is one byte.
func cutText(message []byte) (text string, rest []byte) {
	text, size := protowire.ConsumeString(message[min(1, len(message)):])
	if size < 0 {
		return "", nil
	}
	return text, message[1+size:]
}

var (
	pythonEntry  = regexp.MustCompile(`(\d+): (?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")`)
	pythonEscape = regexp.MustCompile(`\\(['"\\])`)
)

// pythonNames reads the dictionary that Ultralytics writes, such as {0: 'person', 1: "o'clock"}.
func pythonNames(text string) []string {
	names := map[int]string{}
	for _, entry := range pythonEntry.FindAllStringSubmatch(text, -1) {
		index, _ := strconv.Atoi(entry[1]) // one too large leaves a gap
		names[index] = pythonEscape.ReplaceAllString(entry[2]+entry[3], "$1")
	}
	return inOrder(names)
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
