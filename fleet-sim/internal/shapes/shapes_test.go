package shapes

import (
	"io/fs"
	"testing"

	"edged/release/manifest"
)

func TestTheReleaseIsSmallAndAsDeclared(t *testing.T) {
	dir := t.TempDir()
	if err := WriteRelease(dir); err != nil {
		t.Fatal(err)
	}
	m, err := manifest.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	if m.Name != Model || m.Version != Version || m.Variants[0].Name != Large || m.Variants[1].Name != Small {
		t.Errorf("got %+v", m)
	}
	size := 0
	for _, file := range m.Files() {
		content, err := fs.ReadFile(files, "release/"+file)
		if err != nil {
			t.Fatal(err)
		}
		size += len(content)
	}
	if size >= 1_000_000 {
		t.Errorf("the release takes %d bytes", size)
	}
}
