package task

import (
	"bytes"
	"encoding/json"
	"testing"
)

func TestTruncationInJSON(t *testing.T) {
	for want, truncated := range map[string]Truncation{`{"truncated":true}`: {Detections: true}, `{"truncated":[2]}`: {Texts: []int{2}}, `{}`: {}} {
		got, err := json.Marshal(Answer{Truncated: truncated})
		if err != nil || !bytes.Equal(got, []byte(want)) {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func FuzzMetadataLabels(f *testing.F) {
	f.Add(`{0: 'a', 1: "b\"", 99999999999999999999: 'c'}`)
	f.Fuzz(func(t *testing.T, text string) {
		for index, label := range MetadataLabels(text) {
			if index < 0 || len(label) > len(text) {
				t.Errorf("made up %d: %q", index, label)
			}
		}
	})
}
