// Package testenv finds what tests need from outside the repository. A test
// whose need is missing skips, unless EDGED_NO_SKIP is set, as it is in CI.
package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// root is found before any test can change the working directory.
var root = findRoot()

// Root returns the top folder of the repository.
func Root() string { return root }

// findRoot climbs from the package under test, since a build with -trimpath does not know where its source was.
func findRoot() string {
	dir, _ := os.Getwd()
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// SmallModel returns the path of the demo's small.onnx, for tests that any valid model will do for.
func SmallModel() string {
	return filepath.Join(Root(), "fleet-sim/internal/shapes/release/small.onnx")
}

// BareModel returns a copy of SmallModel with no model.toml beside it, so that it is pushed as the model "small".
func BareModel(t testing.TB) string {
	t.Helper()
	model, err := os.ReadFile(SmallModel())
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "small.onnx")
	if err := os.WriteFile(path, model, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Missing ends a test that cannot run here, saying why.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("EDGED_NO_SKIP") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...) //nolint:forbidigo // the one skip, which EDGED_NO_SKIP governs
}

// Shared returns the path of a third-party test file, such as "models/mnist.onnx".
func Shared(t testing.TB, name string) string {
	t.Helper()
	return existing(t, filepath.Join(Root(), "..", "shared", "data", name),
		"third-party test data is kept beside the repository, not in it")
}

// Tool returns a path under the folder that scripts/tools.sh fills.
func Tool(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("EDGED_TOOLS")
	if dir == "" {
		cache, _ := os.UserCacheDir() // with no home, the path below is reported as missing
		dir = filepath.Join(cache, "edged-tools")
	}
	return existing(t, filepath.Join(dir, name), "'make tools' installs it, given micromamba or a model hub")
}

func existing(t testing.TB, path, remedy string) string {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		Missing(t, "%s is missing: %s", path, remedy)
	}
	return path
}
