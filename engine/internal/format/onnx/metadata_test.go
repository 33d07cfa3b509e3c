package onnx

import (
	"bytes"
	"testing"
)

func FuzzMetadata(f *testing.F) {
	f.Add([]byte(message{}.number(1, 7).text(7, "graph").bytes(metadataField, message{}.text(1, "task").text(2, "detect"))))
	f.Fuzz(func(t *testing.T, model []byte) {
		for key, value := range metadataOf(bytes.NewReader(model)) {
			if !bytes.Contains(model, []byte(key)) || !bytes.Contains(model, []byte(value)) {
				t.Errorf("made up %q = %q", key, value)
			}
		}
	})
}
