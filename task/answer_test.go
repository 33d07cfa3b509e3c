package task

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"edged/client"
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

// jsonKeys lists the keys that a struct's own fields have.
func jsonKeys[T any]() (keys []string) {
	for field := range reflect.TypeFor[T]().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	return keys
}

func TestTheClientKeepsEveryFieldOfAnAnswer(t *testing.T) {
	kept := jsonKeys[client.Prediction]()
	for _, key := range jsonKeys[Answer]() {
		if !slices.Contains(kept, key) {
			t.Errorf("client.Prediction lacks %q, so Go callers and 'edged infer' would lose it", key)
		}
	}
}
