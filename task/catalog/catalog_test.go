package catalog

import (
	"fmt"
	"slices"
	"testing"

	"edged/release/manifest"
)

func TestEveryTaskOfAManifestHasItsRow(t *testing.T) {
	var names []string
	for _, kind := range kinds {
		names = append(names, kind.Name)
		files := "file='m'"
		if kind.Name == manifest.TaskOCR {
			files = "files={finder='f', reader='r'}\nvariant.name='v'"
		}
		m, err := manifest.Parse(fmt.Appendf(nil, "name='m'\nversion='1'\ntask=%q\nvariant.%s", kind.Name, files))
		if err != nil {
			t.Fatal(err)
		}
		if takesImages := m.Image() != nil || m.OCR != nil; takesImages != (Of(m).Takes == Images) {
			t.Errorf("%s: the manifest and the catalog disagree on whether it takes images", kind.Name)
		}
	}
	if !slices.Equal(names, manifest.Tasks()) {
		t.Errorf("the catalog has %q, but a manifest may name %q", names, manifest.Tasks())
	}
}
