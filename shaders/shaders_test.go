package shaders

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"edged/internal/testenv"
)

func TestCommittedSPIRVIsFresh(t *testing.T) {
	testenv.Tool(t, "shaderc/bin/glslc")
	dir := t.TempDir()
	if out, err := exec.Command("../scripts/shaders.sh", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	fresh, _ := os.ReadDir(dir)
	if embedded, _ := compiled.ReadDir("spirv"); len(fresh) == 0 || len(fresh) != len(embedded) {
		t.Fatalf("%d shaders compile but %d are embedded: run 'make generate'", len(fresh), len(embedded))
	}
	for _, entry := range fresh {
		want, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		if got, _ := compiled.ReadFile("spirv/" + entry.Name()); !bytes.Equal(got, want) {
			t.Errorf("%s is stale: run 'make generate'", entry.Name())
		}
	}
}
