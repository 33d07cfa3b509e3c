package client

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// The agent's tests drive this package against a real daemon.

func TestAMissingDaemonIsExplained(t *testing.T) {
	_, err := New(filepath.Join(t.TempDir(), "s")).Status(t.Context())
	if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "start 'edged serve'") {
		t.Errorf("got %v", err)
	}
}

func FuzzSplitOutputs(f *testing.F) {
	f.Add([]byte(`{"outputs":[{"parameters":{"binary_data_size":2}}]}ab`), "51")
	f.Add([]byte(`{"outputs":[{"parameters":{"binary_data_size":9}}]}ab`), "51")
	f.Fuzz(func(t *testing.T, answer []byte, jsonSize string) {
		outputs, _ := splitOutputs(answer, jsonSize)
		total := 0
		for _, out := range outputs {
			total += len(out.Data)
		}
		if total > len(answer) {
			t.Errorf("made %d bytes of tensors from %d", total, len(answer))
		}
	})
}

func FuzzReadEvents(f *testing.F) {
	f.Add("retry: 1000\n\nid: 1\nevent: model\ndata: {\"id\": 1, \"kind\": \"model\"}\n\ndata: {")
	f.Fuzz(func(t *testing.T, stream string) {
		failures := 0
		readEvents(strings.NewReader(stream), func(_ Event, err error) bool {
			if failures > 0 {
				t.Error("an event followed the error")
			}
			if err != nil {
				failures++
			}
			return true
		})
		if failures != 1 {
			t.Errorf("the stream ended with %d errors", failures)
		}
	})
}
