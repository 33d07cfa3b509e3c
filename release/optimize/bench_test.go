package optimize

import (
	"strings"
	"testing"

	"edged/release/manifest"
)

func TestATaskWithoutAMeasureIsRefusedByName(t *testing.T) {
	j := &job{source: &source{Manifest: &manifest.Manifest{Task: "count"}}}
	_, err := j.newBench(t.Context(), nil, &Candidate{})
	if err == nil || !strings.Contains(err.Error(), `no measure for the task "count"`) {
		t.Errorf("got %v", err)
	}
}
