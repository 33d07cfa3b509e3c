package cache

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyWholeContentOfTheSameVersionIsRead(t *testing.T) {
	t.Setenv("EDGED_CACHE_DIR", filepath.Join(t.TempDir(), "new"))
	f := File{"entry", 1}
	if f.Read() != nil || !f.Write([]byte("two\nlines")) || string(f.Read()) != "two\nlines" || (File{"entry", 2}).Read() != nil {
		t.Fatalf("read %q", f.Read())
	}
	path := filepath.Join(Dir(), f.Name)
	whole, _ := os.ReadFile(path)
	for length := range whole {
		if err := os.WriteFile(path, whole[:length], 0o600); err != nil || f.Read() != nil {
			t.Fatalf("cut to %d bytes: read %q, %v", length, f.Read(), err)
		}
	}
	t.Setenv("EDGED_CACHE_DIR", path)
	if f.Write(nil) || f.Read() != nil {
		t.Error("a file served as the folder")
	}
}
