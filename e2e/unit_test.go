package e2e

import (
	"slices"
	"strings"
	"testing"
)

// The GPU must not be used before a Jetson's power mode is set.
func TestTheUnitStartsAfterNvpmodel(t *testing.T) {
	var after []string
	for line := range strings.Lines(string(read(t, "../packaging/deb/edged/edged.service"))) {
		if units, found := strings.CutPrefix(line, "After="); found {
			after = append(after, strings.Fields(units)...)
		}
	}
	if !slices.Contains(after, "nvpmodel.service") {
		t.Errorf("it starts after %v", after)
	}
}
