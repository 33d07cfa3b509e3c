package api

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edged/agent/internal/testmodel"
)

func TestListenReplacesOnlyAStaleSocket(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "new", "s")
	first, err := Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	for want, taken := range map[string]string{
		"already in use":      path,
		"other than a socket": testmodel.Write(t, filepath.Join(dir, "notes"), "keep me"),
		"shorter --socket":    filepath.Join(dir, strings.Repeat("s", 108)),
	} {
		if _, err := Listen(taken); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	first.(*net.UnixListener).SetUnlinkOnClose(false)
	first.Close()
	second, err := Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	defer second.Close()
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o660 {
		t.Errorf("got %v, %v", info, err)
	}
}
