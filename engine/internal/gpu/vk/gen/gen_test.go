package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"edged/internal/testenv"
)

func TestCommittedBindingIsFresh(t *testing.T) {
	fresh := filepath.Join(t.TempDir(), "generated.go")
	if err := generate(testenv.Tool(t, "vulkan/share/vulkan/registry/vk.xml"), fresh, []string{"../../vulkan"}); err != nil {
		t.Fatal(err)
	}
	want, _ := os.ReadFile(fresh)
	if got, _ := os.ReadFile("../generated.go"); len(want) == 0 || !bytes.Equal(got, want) {
		t.Error("generated.go is stale: run 'make generate'")
	}
}
