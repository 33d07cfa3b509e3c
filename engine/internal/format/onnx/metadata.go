package onnx

import (
	"io"
	"os"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	metadataField    = 14 // of ModelProto
	maxModelFields   = 1000
	maxMetadataBytes = 8 << 20
)

// ReadMetadata returns the metadata_props of the model at path.
func ReadMetadata(path string) (map[string]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return metadataOf(file), nil
}

// metadataOf steps over the graph without reading it, and stops at anything malformed, which Read reports.
func metadataOf(model io.ReaderAt) map[string]string {
	entries := map[string]string{}
	at := int64(0)
	budget := uint64(maxMetadataBytes)
	for range maxModelFields {
		var head [20]byte // two varints
		count, _ := model.ReadAt(head[:], at)
		field, kind, tagBytes := protowire.ConsumeTag(head[:count])
		value, valueBytes := protowire.ConsumeVarint(head[max(tagBytes, 0):count])
		if tagBytes < 0 || valueBytes < 0 {
			break
		}
		at += int64(tagBytes + valueBytes)
		if kind != protowire.BytesType {
			continue
		}
		if field == metadataField && value <= budget {
			entry := make([]byte, value)
			count, _ = model.ReadAt(entry, at)
			entries[string(within(entry[:count], 1))] = string(within(entry[:count], 2))
			budget -= value
		}
		at += int64(value)
	}
	return entries
}
