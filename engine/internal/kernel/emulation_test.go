package kernel

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"edged/internal/testenv"
)

func program(t *testing.T, names ...string) string {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	testenv.Missing(t, "%s is not installed", names[0])
	return ""
}

func output(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, out)
	}
	return string(out)
}

// arm64Tests builds the packages' tests into a folder.
func arm64Tests(t *testing.T, packages ...string) string {
	dir := t.TempDir()
	build := exec.Command("go", append([]string{"test", "-c", "-vet=off", "-o", dir}, packages...)...)
	build.Env = append(os.Environ(), "GOARCH=arm64", "CGO_ENABLED=0")
	output(t, build)
	return dir
}

// The first is a Raspberry Pi 4's core, which has no integer dot product, and the second a Pi 5's.
// They are emulated on arm64 too, where the machine itself is at most one of them.
func TestUnderEmulation(t *testing.T) {
	qemu, dir := program(t, "qemu-aarch64-static", "qemu-aarch64"), arm64Tests(t, ".", "../cpu", "../quant", "../../../task/media/picture")
	for core, hasDot := range map[string]bool{"cortex-a72": false, "cortex-a76": true} {
		t.Run(core, func(t *testing.T) {
			run := func(tests, pattern string) string {
				return output(t, exec.Command(qemu, "-cpu", core, filepath.Join(dir, tests), "-test.v", "-test.run", pattern, "-test.skip", "TestUnderEmulation"))
			}
			kernels := run("kernel.test", ".")
			if !strings.Contains(kernels, "PASS: TestEveryTileOfFloats/neon") || strings.Contains(kernels, "ran the integer dot product") != hasDot {
				t.Errorf("the wrong kernels ran:\n%s", kernels)
			}
			if layers := run("cpu.test", "MatchTheReference"); strings.Count(layers, "MatchTheReference/neon (") != 3 {
				t.Errorf("the wrong layers ran:\n%s", layers)
			}
			products := run("quant.test", "Products|CacheLines")
			if !strings.Contains(products, "PASS: TestProducts/neon") || strings.Contains(products, "PASS: TestProducts/sdot") != hasDot {
				t.Errorf("the wrong quantised products ran:\n%s", products)
			}
			if resizing := run("picture.test", "EveryProcessor"); !strings.Contains(resizing, "--- PASS") {
				t.Errorf("no resizing ran:\n%s", resizing)
			}
		})
	}
}
